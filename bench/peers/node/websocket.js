// The WebSocket routes of bench/http/server.cpp on the `ws` package. Usage: node websocket.js PORT
const { WebSocketServer } = require('ws');

const members = new Set();
const server = new WebSocketServer({ host: '127.0.0.1', port: Number(process.argv[2]), backlog: 4096 });

server.on('connection', (socket, request) => {
  socket.on('error', () => {});
  if (request.url === '/ws/echo') {
    socket.on('message', (data, binary) => socket.send(data, { binary }));
    return;
  }
  members.add(socket);
  socket.on('close', () => members.delete(socket));
  socket.on('message', (data, binary) => {
    for (const member of members) member.send(data, { binary });
  });
});
