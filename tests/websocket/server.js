// Echoes with the `ws` package, and prints its port. "ping" and "close" are commands, and "fragments" gets a
// message in parts. The first message says what the handshake brought.
const { WebSocketServer } = require('ws');

const server = new WebSocketServer({
  host: '127.0.0.1',
  port: 0,
  perMessageDeflate: { threshold: 0 },
  handleProtocols: (offers) => offers.has('echo') && 'echo',
});
server.on('listening', () => console.log(server.address().port));
server.on('connection', (socket, request) => {
  socket.send(`${request.url} ${request.headers.authorization} ${socket.extensions}`);
  socket.on('pong', (data) => socket.send(`pong ${data}`));
  socket.on('message', (data, binary) => {
    const command = binary ? '' : String(data);
    if (command === 'ping') return socket.ping('hello');
    if (command === 'close') return socket.close(4001, 'asked to');
    if (command !== 'fragments') return socket.send(data, { binary });
    socket.send('grü', { fin: false });
    socket.ping('between');
    socket.send('ße');
  });
});
