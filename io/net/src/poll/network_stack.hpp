// The one way from weft to sockets and names. The kernel is behind it, or else a simulation's model.
#pragma once

#include <sys/socket.h>
#include <sys/uio.h>

#include <memory>
#include <span>
#include <string>

#include <weft/ext/poller.hpp>

namespace weft::ext {
class Simulation;
}

namespace weft::io {

struct LookupResult;

/// Most functions are the system calls of their names, and set `errno` as those do. Every socket is
/// non-blocking, is closed on `exec`, and raises no `SIGPIPE`.
class NetworkStack {
 public:
  virtual int socket(int family, int type) = 0;
  virtual int socketpair(std::span<int, 2> ends) = 0;
  virtual int dup(int fd) = 0;
  virtual int bind(int fd, const sockaddr* address, socklen_t size) = 0;
  virtual int listen(int fd, int backlog) = 0;
  virtual int accept(int fd, sockaddr* peer, socklen_t* size) = 0;
  virtual int connect(int fd, const sockaddr* peer, socklen_t size) = 0;
  virtual int shutdown(int fd, int how) = 0;
  virtual int getsockname(int fd, sockaddr* address, socklen_t* size) = 0;
  virtual int getsockopt(int fd, int level, int name, void* value, socklen_t* size) = 0;
  virtual int setsockopt(int fd, int level, int name, const void* value, socklen_t size) = 0;
  /// For `SIOCINQ` and `SIOCOUTQ`.
  virtual int ioctl(int fd, unsigned long request, int* count) = 0;
  virtual ssize_t recvfrom(int fd, std::span<char> room, sockaddr* from, socklen_t* size) = 0;
  virtual ssize_t sendto(int fd, std::span<iovec> pieces, const sockaddr* to, socklen_t size) = 0;

  /// Waits for the addresses of a name.
  virtual LookupResult look_up(const std::string& name) = 0;

  /// A `Reactor` for the calling loop. Throws `std::system_error`.
  virtual std::unique_ptr<ext::Poller> make_reactor(PollerKind kind) = 0;

 protected:
  ~NetworkStack() = default;
};

/// In a simulation it is never the kernel's, whatever descriptor is passed to it. Any thread.
NetworkStack& network_stack();

/// The way into the model. `weft::testing` has the linker keep this symbol, and nothing else refers to the
/// model, so a program that never simulates is linked without it.
extern "C" NetworkStack* weft_simulated_network_stack(ext::Simulation& simulation);

}  // namespace weft::io
