// Tries weft-server's streams with Node's fetch and the ws package. Usage: node fetch.mjs ORIGIN
import assert from 'node:assert/strict';
import {createHash, randomBytes} from 'node:crypto';
import {once} from 'node:events';
import {createRequire} from 'node:module';

const origin = process.argv[2];

assert.deepEqual(await (await fetch(`${origin}/json`)).json(), {message: 'Hello, World!'});

// More than a buffered body may have, in chunks.
const block = randomBytes(1 << 20);
const expected = createHash('sha256');
async function* blocks() {
  for (let i = 0; i < 20; ++i) {
    expected.update(block);
    yield block;
  }
}
const digest = await fetch(`${origin}/sha256`, {method: 'POST', body: blocks(), duplex: 'half'});
assert.equal(await digest.text(), expected.digest('hex'));

const endless = await fetch(`${origin}/events?count=1000000000000`);
assert.equal(endless.headers.get('content-type'), 'text/event-stream');
let text = '';
for await (const piece of endless.body.pipeThrough(new TextDecoderStream())) {
  if ((text += piece).length > 100) break;
}
assert(text.startsWith('data: 0\n\ndata: 1\n\n'));

const WebSocket = createRequire(import.meta.url)('ws');
const socket = new WebSocket(`${origin.replace('http', 'ws')}/ws`);
await once(socket, 'open');
socket.send(block);
assert(block.equals((await once(socket, 'message'))[0]));
socket.close(1000);
assert.equal((await once(socket, 'close'))[0], 1000);
