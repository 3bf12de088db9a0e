#include "websocket/peer.hpp"

namespace weft::test {
namespace {

std::string big_endian(std::size_t value, int width) {
  std::string bytes;
  while (width-- > 0) bytes += static_cast<char>(value >> (8 * width));
  return bytes;
}

struct Recorder {
  TestServer* test_server;

  void on_open(const ws::Socket& socket) const {
    test_server->sockets.push_back(socket);
    test_server->on_open(socket);
  }
  void on_message(const ws::Socket& socket, const ws::Message& message) const {
    test_server->on_message(socket, message);
  }
  void on_close(const ws::Socket& socket, const ws::Close& close) const {
    EXPECT_FALSE(socket.send("too late"));
    yield();
    test_server->closes.push_back(std::to_string(close.code) + ' ' + close.reason +
                                  (close.clean ? "" : " (unclean)"));
  }
};

}  // namespace

std::string Frame::masked() const {
  const std::string_view mask = "\x37\xfa\x21\x3d";
  std::string bytes = big_endian(kind, 1);
  if (payload.size() < 126) {
    bytes += big_endian(0x80 | payload.size(), 1);
  } else {
    bytes += payload.size() < 0x10000 ? '\xfe' + big_endian(payload.size(), 2)
                                      : '\xff' + big_endian(payload.size(), 8);
  }
  bytes += mask;
  const std::size_t start = bytes.size();
  bytes += payload;
  char* const body = bytes.data() + start;
  for (std::size_t i = 0; i < payload.size(); ++i) body[i] = static_cast<char>(body[i] ^ mask[i % 4]);
  return bytes;
}

std::ostream& operator<<(std::ostream& out, const Frame& frame) {
  return out << frame.kind << ", " << frame.payload.size() << " bytes: " << frame.payload.substr(0, 80);
}

Frame close_frame(int code, const std::string& reason) { return {closing, big_endian(code, 2) + reason}; }

std::string handshake(std::string_view headers) {
  // The key is the example of RFC 6455, section 1.3.
  return "GET /ws HTTP/1.1\r\nHost: test\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
         "Sec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\nSec-WebSocket-Version: 13\r\n" +
         std::string(headers) + "\r\n";
}

void let_server_read() {
  for (int turns = 0; turns < 2; ++turns) {
    Promise<> turn;
    const Future<> passed = turn.future();
    set_immediate([turn = std::move(turn)] { turn.set_value(); });
    passed.get();
  }
}

Peer::Peer(const http::Server& server, std::string_view request)
    : Peer(tcp::connect(server.address()), request) {}

Peer::Peer(ByteStream its_stream, std::string_view request) : stream(std::move(its_stream)) {
  head = send(request).stream.read_until("\r\n\r\n");
}

Peer& Peer::send(std::string_view bytes) {
  stream.write(bytes);
  stream.flush();
  return *this;
}

Frame Peer::receive() {
  const auto number = [&](std::size_t width) {
    std::size_t value = 0;
    for (const char byte : stream.read_exactly(width)) value = value << 8 | static_cast<unsigned char>(byte);
    return value;
  };
  const auto kind = static_cast<int>(number(1));
  std::size_t size = number(1);
  EXPECT_LT(size, 128) << "a server does not mask";
  if (size >= 126) {
    const bool is_long = size == 127;
    size = number(is_long ? 8 : 2);
    EXPECT_GE(size, is_long ? 0x10000 : 126) << "a length takes as few bytes as it can";
  }
  return {kind, std::string(stream.read_exactly(size))};
}

http::Router TestServer::routes() {
  http::Router routes;
  routes.any("/ws", [this](http::Request& request) { return ws::upgrade(request, Recorder{this}, options); });
  return routes;
}

void TestServer::run(ext::FunctionRef<void(const http::Server&)> body, const http::ServerOptions& server) {
  const auto run_it = [&] { body(http::listen(server, routes())); };
  simulated ? in_virtual_time(run_it) : on_loops(1, run_it);
  EXPECT_EQ(closes.size(), sockets.size());
}

std::string TestServer::await_close() {
  await([&] { return !closes.empty(); });
  return closes.front();
}

}  // namespace weft::test
