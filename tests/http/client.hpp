// A client that sends exactly the bytes that it is given, and a server to aim it at.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include <weft/http.hpp>

#include "io/pair.hpp"

namespace weft::test {

struct Reply {
  int status = 0;    ///< Zero if the connection ended instead.
  std::string head;  ///< Without the last line break.
  std::string body;
  bool complete = true;  ///< False if the connection ended inside a body with a length or with chunks.

  /// Empty if there is none.
  std::string header(const std::string& name) const;
};

class Client {
 public:
  explicit Client(const http::Server& server) : stream(tcp::connect(server.address())) {}

  explicit Client(tcp::Stream connected) : stream(std::move(connected)) {}

  /// Waits until the kernel has the bytes.
  Client& send(std::string_view bytes);

  /// Pass false for the answer to a HEAD.
  Reply receive(bool has_body = true);

  /// The next chunk of a body whose head has been received: empty for the last, and nothing if the connection
  /// ends instead.
  std::optional<std::string> receive_chunk();

  /// As `receive`, for a body that may be broken off.
  Reply receive_any();

  Reply ask(std::string_view request) { return send(request).receive(); }

  /// Waits for the server to send or close. True if it closed cleanly, with nothing more to read.
  bool is_closed();

  tcp::Stream stream;

 private:
  bool read_more();
  std::string take(std::size_t count);

  std::string input_;
};

/// Waits until the loop has finished its turn, and so goes on to poll.
void pass_turn();

/// Sends `text` so that the server, which shares the loop, reads it in two parts.
void send_split(Client& client, std::string_view text, std::size_t at);

/// `line` is "GET /path", and `headers` are whole lines.
std::string request(std::string_view line, std::string_view headers = "", std::string_view body = "");

/// GET /hello, any method on /echo, POST /collect, which echoes a body that it has read as a stream, and GET
/// /target, which answers with the parts of its target.
http::Router usual_routes();

/// Runs `body` beside a server, on one loop.
void with_server(const http::ServerOptions& options, const http::Router& routes,
                 ext::FunctionRef<void(const http::Server&)> body);

/// The same in virtual time.
inline void with_simulated_server(const http::ServerOptions& options, const http::Router& routes,
                                  ext::FunctionRef<void(const http::Server&)> body) {
  in_virtual_time([&] { body(http::listen(options, routes)); });
}

inline void with_server(ext::FunctionRef<void(const http::Server&)> body) {
  with_server({}, usual_routes(), body);
}

}  // namespace weft::test
