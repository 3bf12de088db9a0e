// A WebSocket client that sends exactly the bytes that it is given, and a server that writes down what it
// sees.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include <weft/http.hpp>

#include "io/sockets.hpp"

namespace weft::test {

// The first byte of a frame.
inline constexpr int last = 0x80;
inline constexpr int text = last | 1;
inline constexpr int binary = last | 2;
inline constexpr int closing = last | 8;
inline constexpr int ping = last | 9;
inline constexpr int pong = last | 10;

struct Frame {
  int kind = 0;  ///< Zero if the connection ended instead.
  std::string payload{};

  /// As a client sends it.
  std::string masked() const;

  bool operator==(const Frame&) const = default;
};

std::ostream& operator<<(std::ostream& out, const Frame& frame);

Frame close_frame(int code, const std::string& reason = "");

/// `headers` are whole lines.
std::string handshake(std::string_view headers = "");

/// Waits until the loop has polled, and has served what that brought.
void let_server_read();

class Peer {
 public:
  /// Sends `request` and reads the head of the answer.
  explicit Peer(const http::Server& server, std::string_view request = handshake());
  Peer(ByteStream its_stream, std::string_view request);

  int status() const { return std::stoi(head.substr(9, 3)); }

  Peer& send(std::string_view bytes);
  Peer& send(const Frame& frame) { return send(frame.masked()); }
  Frame receive();
  Frame ask(const Frame& frame) { return send(frame).receive(); }

  ByteStream stream;
  std::string head;
};

/// A server on one loop. It echoes unless told otherwise.
struct TestServer {
  ws::Options options{};
  bool simulated = false;
  std::function<void(const ws::Socket&)> on_open = [](const ws::Socket&) {};
  std::function<void(const ws::Socket&, const ws::Message&)> on_message =
      [](const ws::Socket& socket, const ws::Message& message) { socket.send(message); };

  std::vector<ws::Socket> sockets{};
  std::vector<std::string> closes{};  ///< "1000 bye", with " (unclean)" if it was.

  http::Router routes();

  /// Runs `body` beside the server, and expects one close for each socket in the end.
  void run(ext::FunctionRef<void(const http::Server&)> body, const http::ServerOptions& server = {});

  /// Waits for the first.
  std::string await_close();
};

}  // namespace weft::test
