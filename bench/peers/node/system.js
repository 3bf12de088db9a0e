// The twin of bench/system/system.cpp. Usage: node system.js free|blocking CASE PATH SECONDS
'use strict';
const child = require('child_process');
const { once } = require('events');
const fs = require('fs');
const { join } = require('path');
const readline = require('readline');
const execFile = require('util').promisify(child.execFile);
const { report } = require('./timing');

const large = { encoding: 'buffer', maxBuffer: 1 << 28 };

async function writeLines(stream) {
  const count = 10000;
  for (let n = 0; n < count; ++n) {
    if (!stream.write(`line ${n} of the output\n`)) await once(stream, 'drain');
  }
  await new Promise((done) => stream.write('', done));
  return count;
}

async function countEvents(emitter, event, weigh) {
  let sum = 0;
  emitter.on(event, (item) => (sum += weigh(item)));
  await once(emitter, 'close');
  return sum;
}

/** For each case, the form that leaves the loop free and, if there is one, the form that blocks it. */
function operations(path, data) {
  const copy = `${path}.copy`;
  const echo = async () => (await execFile('echo', ['hello'], large)).stdout.length;
  const call = (name, ...args) =>
    new Promise((done, fail) => fs[name](...args, (error, value) => (error ? fail(error) : done(value))));
  return {
    read: [async () => (await fs.promises.readFile(path)).length, () => fs.readFileSync(path).length],
    chunks: [() => countEvents(fs.createReadStream(path), 'data', (chunk) => chunk.length)],
    lines: [() => countEvents(readline.createInterface({ input: fs.createReadStream(path) }), 'line', () => 1)],
    stat: [async () => (await call('stat', path)).size, () => fs.statSync(path).size],
    list: [
      async () => (await call('readdir', path, { withFileTypes: true })).length,
      () => fs.readdirSync(path, { withFileTypes: true }).length,
    ],
    write: [
      async () => (await call('unlink', copy), await call('writeFile', copy, data), data.length),
      () => (fs.unlinkSync(copy), fs.writeFileSync(copy, data), data.length),
    ],
    replace: [
      async () => {
        await fs.promises.writeFile(`${copy}.tmp`, data, { flush: true });
        await fs.promises.rename(`${copy}.tmp`, copy);
        const folder = await fs.promises.open(join(copy, '..'));
        await folder.sync();
        await folder.close();
        return data.length;
      },
    ],
    stream: [
      async () => {
        await call('unlink', copy);
        const stream = fs.createWriteStream(copy);
        return writeLines(stream).finally(() => stream.end());
      },
    ],
    stdout: [() => writeLines(process.stdout)],
    spawn: [echo, () => child.execFileSync('echo', ['hello']).length],
    spawn16: [async () => (await Promise.all(Array.from({ length: 16 }, echo))).reduce((a, b) => a + b)],
    capture: [
      async () => (await execFile('cat', [path], large)).stdout.length,
      () => child.execFileSync('cat', [path], large).length,
    ],
  };
}

const [form, name, path, seconds] = process.argv.slice(2);
const forms = operations(path, /write|replace/.test(name) && fs.readFileSync(path))[name];
report(Number(seconds), forms[form === 'free' ? 0 : 1], console.error);
