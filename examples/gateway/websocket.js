// Usage: websocket.js URL. Tries a WebSocket that echoes, for `check`.
const assert = require('node:assert/strict');
const { randomBytes } = require('node:crypto');
const { once } = require('node:events');
const WebSocket = require('ws');

async function main(url) {
  const socket = new WebSocket(url, ['echo']);
  await once(socket, 'open');
  assert.equal(socket.protocol, 'echo');
  assert.match(socket.extensions, /permessage-deflate/);
  for (const size of [0, 100, 3_000_000]) {
    const bytes = randomBytes(size);
    socket.send(bytes);
    assert.deepEqual(await once(socket, 'message'), [bytes, true]);
  }
  socket.close(4000, 'done');
  assert.equal(String(await once(socket, 'close')), '4000,done');
  process.exitCode = 0;
}

process.exitCode = 1;
main(process.argv[2]);
