#pragma once

#include <cstddef>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <weft/http/server.hpp>
#include <weft/http/websocket.hpp>

namespace weft::http {

using TestHeaders = std::vector<std::pair<std::string, std::string>>;

struct TestRequest {
  std::string method = "GET";
  std::string target = "/";
  /// `Host` and `Content-Length` are added unless they are here.
  TestHeaders headers{};
  std::string body{};
  /// The client leaves after this many pieces of a streamed response.
  std::size_t max_pieces = std::numeric_limits<std::size_t>::max();
  /// The fields that follow the body.
  TestHeaders trailers{};
  Address peer{"127.0.0.1", 0};
  /// With one, the request seems to have come over TLS.
  std::optional<tls::Certificate> client_certificate{};
};

}  // namespace weft::http

namespace weft::ws {
class TestSession;
}

namespace weft::http {

/// The client's end of a WebSocket that has no connection. Only the loop that made it may use it. Dropping it
/// closes the socket as a lost connection would, and waits for the handlers.
class TestSocket {
 public:
  TestSocket(TestSocket&& other) noexcept;
  ~TestSocket();

  /// The answer to the handshake. Unless its status is 101, the socket is closed.
  const Response& response() const noexcept { return response_; }

  /// Queues a message for the handler, unless the socket is closed. Never waits.
  void send(const ws::Message& message) const;
  void send(std::string_view utf8) const { send(ws::Message::text(utf8)); }

  /// Waits for the server's next message. Returns nothing once the socket has closed and its handlers have
  /// ended. What has not been received counts as queued on the server.
  std::optional<ws::Message> receive() const;

  /// Closes the socket after the messages that have been sent, unless the server closes it first. Waits until
  /// the handlers have ended, and returns what `on_close` was told.
  ws::Close close(int code = ws::Close::normal, std::string reason = {}) const;

 private:
  friend class TestClient;
  TestSocket(Response response, std::unique_ptr<ws::TestSession> session) noexcept;

  Response response_;
  std::unique_ptr<ws::TestSession> session_;
};

struct ServerState;

/// Calls a router with no socket, through the server's own parser, routing and filters, so also in virtual
/// time. Any loops may use it at once.
class TestClient {
 public:
  /// As `listen`, it takes the routes as they are now, and the caller's context. Of the options, the limits
  /// on sizes and the trusted proxies apply. Never waits.
  explicit TestClient(const Router& routes, const ServerOptions& options = {});

  /// Waits for the whole response. It has a `Content-Type` header where a client would see one, and a
  /// stream's pieces as its body. Throws `std::runtime_error` if the stream is broken off. Cancelling the
  /// caller cancels the handler. Loops only.
  Response send(const TestRequest& request) const;

  /// The same, and sets `trailers` to those of the response.
  Response send(const TestRequest& request, TestHeaders& trailers) const;

  /// Sends `request` with the headers of a WebSocket's handshake added, and waits for the answer. Loops only.
  TestSocket websocket(TestRequest request) const;

  Response get(std::string target, TestHeaders headers = {}) const {
    return send({.target = std::move(target), .headers = std::move(headers)});
  }

  /// With `value` as a JSON body.
  template <class T>
  Response send_json(std::string method, std::string target, const T& value, TestHeaders headers = {}) const {
    headers.emplace_back("Content-Type", "application/json");
    return send({std::move(method), std::move(target), std::move(headers), std::string(json::write(value))});
  }

 private:
  std::shared_ptr<ServerState> server_;
};

}  // namespace weft::http
