// A reverse proxy, as a handler.
#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <string>
#include <vector>

#include <weft/http/client_message.hpp>
#include <weft/http/handler.hpp>
#include <weft/io/credentials.hpp>
#include <weft/time.hpp>

namespace weft::http {

struct ProxyOptions {
  /// For resolving an upstream's name, connecting and the TLS handshake. Past it, the next upstream is tried.
  Delay connect_timeout = std::chrono::seconds(5);
  /// Until the head of the response. The time that the request's body takes does not count. Past it: 504.
  Delay response_timeout = std::chrono::seconds(30);
  /// How long an upstream may neither send nor take a byte of a body. A WebSocket has no such limit.
  Delay stall_timeout = std::chrono::minutes(5);
  /// How long an upstream that has failed is avoided, before one request tries it again.
  Delay retry_interval = std::chrono::seconds(1);

  /// Send the client's `Host`. If false, the upstream gets its own host and port.
  bool keep_host = true;
  /// Refuse a path with "//", ";" or an escaped backslash if a filter, or a handler that calls the proxy, has
  /// seen the request. Turn it off only if none of those decides anything by the path.
  bool strict_paths = true;
  /// May change each request before it goes to an upstream. It runs on all loops at once, and may wait.
  std::function<void(const Request& incoming, ClientRequest& outgoing)> rewrite{};

  /// Which `https://` upstreams to believe, and what to show them.
  tls::Trust trust{};
  /// Speak HTTP/2 to `http://` upstreams, which must expect that.
  bool cleartext_http2 = false;
};

/// A handler that passes each request on to one of `upstreams`, and returns that server's response:
///
///     routes.any("/{*path}", http::proxy({"http://10.0.0.1:8080", "http://10.0.0.2:8080"}));
///
/// Its route gets `stream_body` and `cancel_on_disconnect`. An upstream's path, if it has one, goes before
/// the request's. A failure is an `Error` with 502 or 504. Throws `std::invalid_argument` if there is no
/// upstream, or if one has a query or a password. Never waits.
Handler proxy(const std::vector<Url>& upstreams, ProxyOptions options = {});

}  // namespace weft::http
