#pragma once

#include <weft/io/ext/fd.hpp>

namespace weft::io {

/// What io_uring polls in place of a socket whose address a restarted process must be able to take at once.
///
/// An io_uring request keeps its socket open, and the kernel ends the requests of a killed process only some
/// time after the process has gone. An epoll instance is readable whenever the socket in it is, and keeps
/// nothing open.
class PortProxy {
 public:
  PortProxy() = default;

  /// The proxy stays empty unless the calling loop has io_uring. Throws `std::system_error`.
  explicit PortProxy(int socket);

  int fd_or(int socket) const noexcept { return epoll_ ? epoll_.get() : socket; }

 private:
  Fd epoll_;
};

}  // namespace weft::io
