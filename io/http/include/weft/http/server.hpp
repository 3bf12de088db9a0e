#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <weft/http/router.hpp>
#include <weft/io/address.hpp>
#include <weft/io/credentials.hpp>
#include <weft/time.hpp>

namespace weft::http {

struct ServerOptions {
  /// Numeric, or "localhost". "0.0.0.0" is every IPv4 address, and "::" every address of both kinds.
  std::string host = "127.0.0.1";
  /// Zero means any that is free.
  std::uint16_t port = 0;
  /// How many connections the kernel holds until they are accepted.
  int backlog = 4096;
  /// With these the server speaks only TLS. Keep a copy to `reload` them.
  std::optional<tls::Credentials> tls{};

  /// The request line and the headers together. Past it: 414 or 431.
  std::size_t max_header_size = std::size_t{16} * 1024;
  /// Past it: 413, unless the route streams the body or has a limit of its own.
  std::size_t max_body_size = std::size_t{16} << 20;
  /// Requests whose body is arriving or whose handler or flow is waiting. Past it: 503.
  std::size_t max_requests_in_flight = 10'000;
  /// Open connections, in any protocol. Past it, new clients wait in the backlog.
  std::size_t max_connections = 100'000;
  /// Request bodies, WebSocket messages and unsent responses, of all clients together. Past it, large ones
  /// get 503, or close their WebSocket with 1013.
  std::size_t max_buffered_bytes = std::size_t{256} << 20;

  /// Whether a client may speak HTTP/2: by ALPN, or in clear text if it begins with it.
  bool http2 = true;
  /// How many requests one HTTP/2 connection may have open.
  std::size_t max_streams = 128;

  /// From a request's first byte, or from the accept for a connection's first request, to its last header. A
  /// TLS handshake counts towards it.
  Delay header_timeout = std::chrono::seconds(10);
  /// How long a client may send none of its body, or take none of a response.
  Delay stall_timeout = std::chrono::seconds(30);
  /// Between two requests.
  Delay idle_timeout = std::chrono::seconds(75);

  /// The proxies whose word on `Request::client_address` is believed: addresses, networks such as
  /// "10.0.0.0/8", and "unix" for the peers of a Unix socket. `listen` throws `std::invalid_argument` for
  /// anything else.
  std::vector<std::string> trusted_proxies{};
  /// The header to which each of those proxies adds its peer. No other is read, because a proxy passes on
  /// whatever a client has put there. "Forwarded" is read as RFC 7239 says, and any other as a list of
  /// addresses.
  std::string forwarded_header = "X-Forwarded-For";

  /// A Unix socket to listen on, in place of `host` and `port`. It is as for `uds::listen`.
  std::string unix_socket{};
  /// The permissions of that socket's file, in place of those that the umask leaves.
  std::optional<unsigned> unix_socket_mode{};
  /// A stream socket that listens already, such as one of `systemd::listen_fds`, in place of all of the
  /// above. The server works on a copy, and leaves the socket listening for its successor.
  std::optional<int> descriptor{};
  /// Lets a successor that also sets this listen on the same port or Unix socket while this server runs.
  bool reuse_port = false;
};

class ServerLifecycle;

/// A running server, which keeps the runtime alive. Any thread may use it, also after the runtime has
/// stopped. An empty one, default-constructed or moved from, throws `std::logic_error`.
class [[nodiscard]] Server {
 public:
  Server() = default;
  explicit Server(std::shared_ptr<ServerLifecycle> lifecycle) noexcept : lifecycle_(std::move(lifecycle)) {}
  Server(Server&&) noexcept = default;
  Server& operator=(Server other) noexcept {
    std::swap(lifecycle_, other.lifecycle_);
    return *this;
  }

  /// Calls `shutdown` with no grace, unless it has been called, and waits, shielded, as `join` does. So
  /// handlers may refer to whatever outlives the server.
  ~Server();

  /// Where it listens, which for a Unix socket is 0.0.0.0, with port 0. Never waits.
  Address address() const;
  std::uint16_t port() const { return address().port(); }

  /// Stops accepting and closes idle connections and event streams. Requests that have begun get `grace` to
  /// finish, and are then cancelled. A later call can shorten the grace. Never waits, so a handler may call
  /// it.
  ///
  /// With `descriptor` or `reuse_port`, a successor may be taking over, and no request is lost within the
  /// grace: clients that have reached this server are served, and an idle connection stays for 2 s, for one
  /// more request.
  void shutdown(Delay grace) const;

  /// Waits until the server has shut down: its port is free and its handlers have ended. Cancelling the
  /// caller leaves the server alone. Throws `std::logic_error` in one of its own handlers.
  void join() const;

  /// Waiting for clients no longer keeps the runtime alive. Never waits.
  void unref() const;

  /// Undoes `unref`.
  void ref() const;

 private:
  ServerLifecycle& lifecycle() const;

  std::shared_ptr<ServerLifecycle> lifecycle_;
};

/// Starts a server on all loops, with the routes as they are now. Handlers run in the caller's context.
/// Throws `std::system_error` if the port is taken. Never waits. Loops only.
Server listen(const ServerOptions& options, const Router& routes);

/// `listen`, and then waits until the caller is cancelled, which shuts the server down with no grace.
void serve(const ServerOptions& options, const Router& routes);

}  // namespace weft::http
