// UDP in blocking style. `io::Handle` says which threads may call what. A failure is a `std::system_error`
// that names the operation and the address.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include <weft/io/address.hpp>
#include <weft/io/bytes.hpp>
#include <weft/io/handle.hpp>

namespace weft::io {
class DatagramSocket;
}

namespace weft::udp {

struct Datagram {
  /// All of it. It may be empty.
  Bytes data;
  Address from;
};

class Socket : public io::Handle {
 public:
  Socket() = default;
  explicit Socket(io::DatagramSocket* socket) noexcept;

  /// Waits for a datagram. If it is cancelled, it has taken none. On a connected socket it throws if the peer
  /// has refused an earlier one.
  Datagram receive() const;

  /// Sends one datagram, and waits only while the kernel has no room for it. If it is cancelled, nothing has
  /// been sent.
  void send_to(std::string_view data, const Address& to) const;

  /// The same, to the peer of a socket from `connect`.
  void send(std::string_view data) const;

  /// Waits until the port is free. Other calls that are waiting throw. If it is cancelled, the socket is
  /// open.
  void close() const;

  /// Where it receives. Never waits.
  Address address() const;
  std::uint16_t port() const { return address().port(); }

 private:
  io::DatagramSocket& socket() const;
};

struct BindOptions {
  /// "0.0.0.0" is every IPv4 address, and "::" every address of both kinds. On loopback, it reaches only this
  /// machine.
  std::string host = "127.0.0.1";
  /// Zero means any that is free.
  std::uint16_t port = 0;
  /// Whether it may send to a broadcast address.
  bool broadcast = false;
  /// How many bytes the kernel holds before it drops datagrams, up to the system's limit. Zero is its
  /// default.
  int receive_buffer = 0;
};

/// Throws if the port is taken. Never waits. Loops only.
Socket bind(const BindOptions& options = {});

/// A socket on any free port that exchanges datagrams with `peer` alone. Never waits. Loops only.
Socket connect(const Address& peer);

/// The same for the first address of `host` that has a route. It waits as `resolve` does.
Socket connect(std::string_view host, std::uint16_t port);

}  // namespace weft::udp
