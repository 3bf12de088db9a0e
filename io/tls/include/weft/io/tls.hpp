// TLS 1.2 and 1.3 in blocking style. `io::Handle` says which threads may call what. A failure of TLS itself
// is a `tls::Error`.
#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <weft/io/credentials.hpp>
#include <weft/io/tcp.hpp>
#include <weft/time.hpp>

namespace weft::tls {

/// What a handshake has settled.
struct Agreement {
  /// The protocol chosen by ALPN, or empty.
  std::string protocol;
  /// The name that the client asked for by SNI, or empty.
  std::string server_name;
  /// "TLSv1.2" or "TLSv1.3".
  std::string version;
  /// The subject of the peer's verified certificate, such as "CN=alice,O=Example", or empty.
  std::string peer_subject;
};

/// A connection whose handshake is done. `shutdown`, `close` and dropping it send `close_notify`, and a read
/// throws `Cause::truncated` if the peer's stream ends without one.
class Stream : public tcp::Stream {
 public:
  Stream() = default;
  explicit Stream(tcp::Stream secured) noexcept : tcp::Stream(std::move(secured)) {}

  /// Waits only to reach the stream's loop.
  Agreement agreement() const;
};

struct ConnectOptions {
  Trust trust{};
  /// The protocols to offer, best first.
  std::vector<std::string> alpn{};
  /// The name to ask for and to verify, if it is not the host.
  std::string server_name{};
  /// After this the handshake throws `TimedOut`.
  Delay handshake_timeout = std::chrono::seconds(10);
};

struct AcceptOptions {
  /// The protocols to accept, best first. A client that offers only others is refused.
  std::vector<std::string> alpn{};
  /// After this the handshake throws `TimedOut`.
  Delay handshake_timeout = std::chrono::seconds(10);
};

/// As `tcp::connect`, and then waits for a handshake that verifies the certificate and its name or address.
/// If it fails or is cancelled, the connection is closed. Loops only.
Stream connect(std::string_view host, std::uint16_t port, const ConnectOptions& options = {});

/// The same on a connection that has been made, and may have been used, as for STARTTLS.
Stream connect(tcp::Stream stream, std::string_view host, const ConnectOptions& options = {});

/// Waits for the server's side of the handshake. If it fails or is cancelled, the connection is closed. Call
/// it in the connection's own task, so that a slow client holds up no other.
Stream accept(tcp::Stream stream, const Credentials& credentials, const AcceptOptions& options = {});

}  // namespace weft::tls
