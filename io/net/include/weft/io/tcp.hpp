// TCP in blocking style. `io::Handle` says which threads may call what. A failure is a `std::system_error`
// that names the operation and the address.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include <weft/io/address.hpp>
#include <weft/io/byte_stream.hpp>
#include <weft/io/handle.hpp>

namespace weft::io {
class Acceptor;
class StreamSocket;
}  // namespace weft::io

namespace weft::tcp {

/// A connection.
class Stream : public ByteStream {
 public:
  Stream() = default;
  explicit Stream(io::StreamSocket* socket) noexcept;

  /// Never waits.
  Address peer() const;

 private:
  friend class io::StreamSocket;
};

/// A listening socket.
class Listener : public io::Handle {
 public:
  Listener() = default;
  explicit Listener(io::Acceptor* acceptor) noexcept;

  /// Waits for a connection. If it is cancelled, the connection is left for the next call.
  Stream accept() const;

  /// Waits until the port is free. Calls to `accept` that are waiting throw. If it is cancelled, the socket
  /// is open.
  void close() const;

  /// Where it listens. Never waits.
  Address address() const;
  std::uint16_t port() const { return address().port(); }

 private:
  friend class io::Acceptor;
};

struct ListenOptions {
  /// "0.0.0.0" is every IPv4 address, and "::" every address of both kinds.
  std::string host = "127.0.0.1";
  /// Zero means any that is free.
  std::uint16_t port = 0;
  /// How many connections the kernel holds until they are accepted.
  int backlog = 4096;
};

/// Throws if the port is taken. Never waits. Loops only.
Listener listen(const ListenOptions& options = {});

/// Waits until the connection is made. If it is cancelled, the attempt is dropped. Loops only.
Stream connect(const Address& address);

/// The same, to the first of `addresses` that answers. The next is tried as soon as one fails, or beside it
/// after 250 ms, and the two families take turns.
Stream connect(std::span<const Address> addresses);

/// The same, to the addresses that `resolve` gives.
Stream connect(std::string_view host, std::uint16_t port);

}  // namespace weft::tcp
