#pragma once

#include <cstddef>
#include <limits>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <weft/http/server.hpp>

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
};

struct ServerState;

/// Calls a router with no socket, through the server's own parser, routing and filters, so also in virtual
/// time. Any loops may use it at once.
class TestClient {
 public:
  /// As `listen`, it takes the routes as they are now, and the caller's context. Of the options, the limits
  /// on sizes apply. Never waits.
  explicit TestClient(const Router& routes, const ServerOptions& options = {});

  /// Waits for the whole response. It has a `Content-Type` header where a client would see one, and a
  /// stream's pieces as its body. Throws `std::runtime_error` if the stream is broken off. Cancelling the
  /// caller cancels the handler. Loops only.
  Response send(const TestRequest& request) const;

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
