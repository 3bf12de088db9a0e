// TCP in blocking style. `io::Handle` says which threads may call what. A failure is a `std::system_error`
// that names the operation and the address.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include <weft/io/address.hpp>
#include <weft/io/bytes.hpp>
#include <weft/io/handle.hpp>

namespace weft::io {
class Acceptor;
class Socket;
}  // namespace weft::io

namespace weft::tcp {

/// A connection. Dropping it sends what has been written and then closes it, in the background; if that
/// fails, or makes no progress for 30 s, the error goes to the error handler.
class Stream : public io::Handle {
 public:
  Stream() = default;
  explicit Stream(io::Socket* socket) noexcept;

  /// Waits for some bytes and returns all that have arrived, or none at the end of the stream. If it is
  /// cancelled, it has taken nothing.
  Bytes read() const;

  /// The same, into `buffer`, which must not be empty. Returns how many bytes it took.
  std::size_t read(std::span<char> buffer) const;

  /// Waits for `count` bytes. Returns fewer only if the stream ends first. If it is cancelled, what has
  /// arrived is kept for the next read.
  Bytes read_exactly(std::size_t count) const;

  /// Queues `data` to leave at the end of the loop's turn, never interleaved with another write. It waits
  /// while 64 KiB are queued; if it is cancelled there, it has written nothing. More than 64 KiB are not
  /// copied, so the call also waits until they are sent; if it is cancelled there, the connection is reset.
  ///
  /// A failure to send is thrown by the next `write`, `flush`, `shutdown` or `close`.
  void write(std::string_view data) const;

  /// Waits until the kernel has all that was written. Cancelling it changes nothing.
  void flush() const;

  /// Flushes, and then tells the peer that no more will come. Reading goes on. If it is cancelled, the stream
  /// is open.
  void shutdown() const;

  /// Flushes and closes, and throws if any of what was written could not be sent. Other calls that are
  /// waiting throw. If it is cancelled, the stream is open. A second call does nothing.
  void close() const;

  /// Never waits.
  Address peer() const;

 private:
  io::Socket& socket() const;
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
  io::Acceptor& acceptor() const;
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

inline Stream connect(std::string_view host, std::uint16_t port) { return connect(Address(host, port)); }

}  // namespace weft::tcp
