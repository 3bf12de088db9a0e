// What `check` and `check-page` share.
const { spawn } = require('node:child_process');
const { once } = require('node:events');

/// Starts the chat on a free port. `stop` sends SIGTERM, and gives the exit status.
module.exports = async function start(program) {
  const server = spawn(program, ['--port', '0'], { stdio: ['ignore', 'pipe', 'inherit'] });
  const exit = once(server, 'exit');
  process.on('exit', () => server.kill('SIGKILL'));
  const [line] = await once(server.stdout, 'data');
  return { url: String(line).match(/http:\S+/)[0], stop: async () => server.kill() && (await exit)[0] };
};
