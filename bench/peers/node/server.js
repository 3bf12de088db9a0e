// The routes of bench/http/server.cpp on Node's own http module, with no framework.
// Usage: node server.js PORT [CERT KEY]
const {createReadStream, readFileSync, stat} = require('node:fs');
const {basename} = require('node:path');

const [port, cert, key] = process.argv.slice(2);
const binary = 'application/octet-stream';
const large = Buffer.alloc(1 << 20, 'x');

function send(response, type, body) {
  response.writeHead(200, {'Content-Type': type, 'Content-Length': Buffer.byteLength(body)}).end(body);
}

function read(request, use) {
  const pieces = [];
  request.on('data', (piece) => pieces.push(piece)).on('end', () => use(Buffer.concat(pieces)));
}

const uncached = (next) => (request, response) => next(request, response.setHeader('Cache-Control', 'no-store'));
const authorized = (next) => (request, response) =>
  request.headers.authorization === 'Bearer secret' ? next(request, response) : response.writeHead(401).end();
const withAccount = (next) => (request, response) => {
  request.account = 'ada';
  next(request, response);
};
const post = uncached(authorized(withAccount((request, response) =>
  send(response, 'text/plain', `${request.account} ${Number(request.params[1]) + Number(request.params[2])}`))));

// The least that a file server does.
function file(request, response) {
  const path = `${process.env.FILES}/${basename(request.url)}`;
  stat(path, (error, status) => {
    if (error) return response.writeHead(404).end();
    response.writeHead(200, {'Content-Length': status.size, 'Last-Modified': status.mtime.toUTCString()});
    createReadStream(path).pipe(response);
  });
}

function route(request, response) {
  switch (request.url) {
    case '/plaintext': return send(response, 'text/plain', 'Hello, World!');
    case '/large': return send(response, binary, large);
    case '/echo': return read(request, (body) => send(response, binary, body));
    case '/json':
      return read(request, (body) => send(response, 'application/json', JSON.stringify(JSON.parse(body))));
  }
  if (request.url.startsWith('/files/')) return file(request, response);
  request.params = /^\/users\/(\d+)\/posts\/(\d+)$/.exec(request.url);
  return request.params ? post(request, response) : response.writeHead(404).end();
}

const identity = cert && {cert: readFileSync(cert), key: readFileSync(key)};
const http = require(process.env.HTTP2 ? 'node:http2' : cert ? 'node:https' : 'node:http');
const server = (cert && http.createSecureServer || http.createServer)(identity ?? {}, route);
server.listen(Number(port), '127.0.0.1', 4096);
