// Usage: upstream.js PORT. An upstream for `check`, with Node's stock settings.
const { createHash } = require('node:crypto');
const { createServer } = require('node:http');
const { WebSocketServer } = require('ws');

const port = Number(process.argv[2]);
const server = createServer((request, response) => {
  const { pathname, searchParams } = new URL(request.url, 'http://upstream');
  if (pathname === '/echo') return request.pipe(response);
  if (pathname === '/sleep') return setTimeout(() => response.end('awake'), Number(searchParams.get('ms')));
  if (pathname === '/events') {
    return response.writeHead(200, { 'Content-Type': 'text/event-stream' }).write('data: 1\n\n');
  }
  if (pathname === '/digest') {
    const hash = createHash('sha256');
    request.on('data', (piece) => hash.update(piece));
    return request.on('end', () => {
      response.write(hash.digest('hex'));
      response.addTrailers(request.trailers);
      response.end();
    });
  }
  response.end(String(port));
});
new WebSocketServer({ server, perMessageDeflate: true }).on('connection', (socket) => {
  socket.on('message', (data, binary) => socket.send(data, { binary }));
});
server.listen(port, '127.0.0.1');
