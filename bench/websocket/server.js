// The peer of server.cpp, on the `ws` package. It prints its port, and what it runs on.
const { WebSocketServer } = require('ws');

const isNative = Object.keys(require.cache).some((path) => path.includes('bufferutil'));
const members = new Set();
const server = new WebSocketServer({ host: '127.0.0.1', port: 0, backlog: 4096 }, () => {
  const version = require('ws/package.json').version;
  console.log(server.address().port, `ws ${version} ${isNative ? 'with' : 'WITHOUT'} bufferutil`);
});

server.on('connection', (socket, request) => {
  socket.on('error', () => {});
  if (request.url === '/echo') {
    socket.on('message', (data, binary) => socket.send(data, { binary }));
    return;
  }
  members.add(socket);
  socket.on('close', () => members.delete(socket));
  socket.on('message', (data, binary) => {
    for (const member of members) member.send(data, { binary });
  });
});
