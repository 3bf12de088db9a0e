// Unix domain sockets in blocking style. (`unix` is a macro in GNU C++.) `io::Handle` says which threads may
// call what. A path that begins with '@' is a name in Linux's abstract namespace, and makes no file.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include <weft/io/byte_stream.hpp>
#include <weft/io/handle.hpp>

namespace weft::io {
class LocalAcceptor;
class StreamSocket;
}  // namespace weft::io

namespace weft::uds {

/// The process at the other end, as it was when it connected or began to listen.
struct Peer {
  std::int32_t pid = 0;
  std::uint32_t uid = 0;
  std::uint32_t gid = 0;
};

/// A connection.
class Stream : public ByteStream {
 public:
  Stream() = default;
  explicit Stream(io::StreamSocket* socket) noexcept;

  /// Waits only to reach the stream's loop.
  Peer peer() const;
};

/// A listening socket. Closing or dropping it removes its file.
class Listener : public io::Handle {
 public:
  Listener() = default;
  explicit Listener(io::LocalAcceptor* acceptor) noexcept;

  /// Waits for a connection. If it is cancelled, the connection is left for the next call.
  Stream accept() const;

  /// Waits until the path is free. Calls to `accept` that are waiting throw. If it is cancelled, the socket
  /// is open.
  void close() const;

  /// Never waits.
  std::string path() const;

 private:
  io::LocalAcceptor& acceptor() const;
};

struct ListenOptions {
  std::string path;
  /// The file's permissions, such as 0660, in place of those that the umask leaves. A client needs to write.
  std::optional<unsigned> mode{};
  /// How many connections the kernel holds until they are accepted.
  int backlog = 4096;
};

/// Replaces a socket's file that a dead process has left, and throws if anything else has the path. Never
/// waits. Loops only.
Listener listen(const ListenOptions& options);

/// Waits while the listener's backlog is full. If it is cancelled, no connection is made. Loops only.
Stream connect(std::string_view path);

/// The two ends of a new connection. Never waits. Loops only.
std::pair<Stream, Stream> pair();

}  // namespace weft::uds
