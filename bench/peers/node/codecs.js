// The twin of bench/codecs/codecs.cpp. Usage: node codecs.js OPERATION FILE SECONDS
// It uses Node's synchronous calls, which are its fastest but block its loop.
'use strict';
const crypto = require('node:crypto');
const fs = require('node:fs');
const zlib = require('node:zlib');
const { Readable } = require('node:stream');
const { report } = require('./timing');

const key = crypto.createSecretKey(crypto.randomBytes(32));
const signer = crypto.generateKeyPairSync('ed25519').privateKey;

function* chunks(data, size) {
  for (let at = 0; at < data.length; at += size) yield data.subarray(at, at + size);
}

function total(transform, data, size = 65536) {
  return new Promise((resolve, reject) => {
    let sum = 0;
    transform.on('data', (chunk) => (sum += chunk.length)).on('end', () => resolve(sum)).on('error', reject);
    Readable.from(chunks(data, size)).pipe(transform);
  });
}

const seal = (name) => (data) => {
  const nonce = crypto.randomBytes(12);
  const cipher = crypto.createCipheriv(name, key, nonce, { authTagLength: 16 });
  return nonce.length + cipher.update(data).length + cipher.final().length + cipher.getAuthTag().length;
};

const operations = {
  gzip: (data) => zlib.gzipSync(data).length,
  gunzip: (data) => zlib.gunzipSync(data).length,
  'gzip-flow': (data) => total(zlib.createGzip(), data),
  'gzip-events': (data) => total(zlib.createGzip({ flush: zlib.constants.Z_SYNC_FLUSH }), data, 100),
  'gunzip-flow': (data) => total(zlib.createGunzip(), data),
  sha256: (data) => crypto.hash('sha256', data, 'buffer').length,
  sha512: (data) => crypto.hash('sha512', data, 'buffer').length,
  hmac: (data) => crypto.createHmac('sha256', key).update(data).digest().length,
  'aes-256-gcm': seal('aes-256-gcm'),
  'chacha20-poly1305': seal('chacha20-poly1305'),
  ed25519: (data) => crypto.sign(null, data, signer).length,
  base64: (data) => data.toString('base64').length,
};

const [name, file, seconds] = process.argv.slice(2);
const data = fs.readFileSync(file);
report(Number(seconds), () => operations[name](data));
