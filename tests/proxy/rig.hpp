// A gateway, and an upstream that sends exactly the bytes that it is given.
#pragma once

#include <string>
#include <vector>

#include "http/client.hpp"
#include "proxy/quiet_log.hpp"

namespace weft::test {

inline std::string url_of(const Address& address) { return "http://" + address.text(); }

inline http::Server gateway(const std::vector<http::Url>& upstreams, const http::ProxyOptions& options = {},
                            const http::ServerOptions& server = {}) {
  http::Router routes;
  routes.any("/{*path}", http::proxy(upstreams, options));
  return http::listen(server, routes);
}

/// A client, a gateway, and the upstream's end of the gateway's connection.
struct Rig {
  explicit Rig(const http::ProxyOptions& options = {}, const http::ServerOptions& server_options = {})
      : server(gateway({url_of(listener.address())}, options, server_options)) {}

  /// Waits for a request, on a new connection unless `upstream` has one.
  std::string receive_head() {
    if (!upstream.valid()) upstream = listener.accept();
    return std::string(upstream.read_until("\r\n\r\n"));
  }

  /// The head that the upstream gets for `request`.
  std::string forward(std::string_view request) {
    client.send(request);
    std::string head = receive_head();
    upstream.write("HTTP/1.1 204 No Content\r\n\r\n");
    EXPECT_EQ(client.receive().status, 204);
    return head;
  }

  /// Sends a GET, and has the upstream answer with `response`.
  Client& answer(std::string_view response) {
    client.send(request("GET /"));
    receive_head();
    upstream.write(response);
    return client;
  }

  QuietLog quiet;
  tcp::Listener listener = tcp::listen();
  tcp::Stream upstream;
  http::Server server;
  Client client{server};
};

/// The end of a head that `request` has made, as the upstream gets it.
inline const std::string forwarded =
    "X-Forwarded-For: 127.0.0.1\r\nX-Forwarded-Proto: http\r\nX-Forwarded-Host: test\r\n";

}  // namespace weft::test
