#!/usr/bin/env node
// client.js nats://HOST:PORT asks the example's workers, and reads their flow, in the format of docs/cluster.md.
// `connect` stands in for any NATS library, so that there is nothing to install.
'use strict';
const { randomUUID } = require('node:crypto');
const net = require('node:net');

function connect({ hostname, port }) {
  const socket = net.connect(port, hostname);
  const listeners = new Map();
  let unread = Buffer.alloc(0);
  socket.write('CONNECT {"verbose":false}\r\n');
  socket.on('data', (chunk) => {
    unread = Buffer.concat([unread, chunk]);
    for (let end; (end = unread.indexOf('\r\n')) >= 0; ) {
      const words = unread.toString('utf8', 0, end).split(' ');
      const size = words[0] === 'MSG' ? Number(words.at(-1)) + 2 : 0;
      if (unread.length < end + 2 + size) return;
      if (words[0] === 'PING') socket.write('PONG\r\n');
      if (size > 0) listeners.get(words[1])(unread.toString('utf8', end + 2, end + size), words.slice(3, -1)[0]);
      unread = unread.subarray(end + 2 + size);
    }
  });
  return {
    publish: (to, text, from = '') => socket.write(`PUB ${to} ${from} ${Buffer.byteLength(text)}\r\n${text}\r\n`),
    inbox(listener) {
      const subject = `_INBOX.${randomUUID()}`;
      socket.write(`SUB ${subject} ${listeners.set(subject, listener).size}\r\n`);
      return subject;
    },
    close: () => socket.end(),
  };
}

const write = (head, ...bodies) => [head, ...bodies].map((part) => JSON.stringify(part)).join('\n');
const read = (text) => text.trimEnd().split('\n').map((line) => JSON.parse(line));

function ask(nats, name, type, message, timeout = 30000) {
  return new Promise((resolve, reject) => {
    setTimeout(() => reject(new Error('timeout')), timeout).unref();
    const inbox = nats.inbox((text) => {
      const [head, body] = read(text);
      head.kind === 'reply' ? resolve(body) : reject(new Error(`${head.code}: ${body}`));
    });
    nats.publish(`weft.v1.call.${name}`, write({ type, version: 2, timeout_ms: timeout }, message), inbox);
  });
}

function take(nats, name, wanted) {
  const room = { window: 4, window_bytes: 65536 };
  const items = [];
  return new Promise((resolve, reject) => {
    const lease = setTimeout(() => reject(new Error('the publisher is silent')), 5000).unref();
    let bytes = 0;
    const inbox = nats.inbox((text, publisher) => {
      const [head, ...bodies] = read(text);
      lease.refresh();
      if (items.length >= wanted) return;
      if (head.code) return reject(new Error(`${head.code}: ${bodies[0]}`));
      if ((head.sent ?? 0) !== items.length) return reject(new Error('items were lost'));
      items.push(...bodies);
      bytes += Buffer.byteLength(text.slice(text.indexOf('\n') + 1));
      const enough = head.last || items.length >= wanted;
      nats.publish(publisher, write(enough ? { kind: 'gone' } : { kind: 'grant', done: items.length, done_bytes: bytes, ...room }));
      if (enough) resolve(items.slice(0, wanted));
    });
    nats.publish(`weft.v1.flow.${name}`, write({ kind: 'subscribe', ...room }), inbox);
  });
}

async function main(address) {
  if (!address) throw new Error('usage: client.js nats://HOST:PORT');
  const nats = connect(new URL(address));
  try {
    console.log((await ask(nats, 'primes', 'Count', { below: 1000 })).primes);
    console.log(await ask(nats, 'primes', 'Count', { below: 'many' }).catch((error) => error.message));
    console.log((await take(nats, 'all-primes', 10)).join(' '));
  } finally {
    nats.close();
  }
}

main(process.argv[2]).catch((error) => {
  console.error(error.message);
  process.exitCode = 1;
});
