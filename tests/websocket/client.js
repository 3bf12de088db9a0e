// Usage: client.js ROOTS URL... Tries echoing servers with the `ws` package. ROOTS is PEM text.
const assert = require('node:assert/strict');
const { randomBytes } = require('node:crypto');
const { on, once } = require('node:events');
const WebSocket = require('ws');

async function tryServer(url, ca) {
  const origin = url.replace(/^ws(.*)\/ws$/, 'http$1');
  const socket = new WebSocket(url, ['old', 'echo'], { ca, origin, perMessageDeflate: { threshold: 0 } });
  const pinged = once(socket, 'ping');
  const messages = on(socket, 'message');
  const next = async () => (await messages.next()).value;
  await once(socket, 'open');
  assert.equal(socket.protocol, 'echo');
  assert.equal(socket.extensions, process.env.EXTENSIONS ?? '');

  const sent = [0, 1, 125, 126, 65535, 65536, 3_000_001].map((size) => randomBytes(size));
  sent.push(...[256, 5000, 1_000_000, 3_000_001].map((size) => Buffer.alloc(size, 'text that repeats ')));
  for (const bytes of sent) socket.send(bytes);
  for (const bytes of sent) assert.deepEqual(await next(), [bytes, true]);

  socket.send('grü', { fin: false });
  socket.ping('between');
  assert.equal(String(await once(socket, 'pong')), 'between');
  socket.send('ße 🧵');
  assert.deepEqual(await next(), [Buffer.from('grüße 🧵'), false]);
  await pinged;

  socket.close(4000, 'done');
  assert.equal(String(await once(socket, 'close')), '4000,done');

  const [refusal] = await once(new WebSocket(url, { ca, origin: 'https://other.example' }), 'error');
  assert.match(refusal.message, /403/);
}

async function main(ca, ...urls) {
  for (const url of urls) await tryServer(url, ca);
  process.exitCode = 0;
}

process.exitCode = 1;
main(...process.argv.slice(2));
