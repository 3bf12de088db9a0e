#include "socket_calls.hpp"

#include <linux/sockios.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/ioctl.h>

#include <weft/ext/real_io.hpp>

namespace weft::io {

Fd open_socket(const Address& address, int type) {
  ext::require_real_io("open a socket");
  Fd fd(socket(address.native()->sa_family, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (const int error = errno; !fd) throw os_error(error, "open a socket for " + address.text());
  return fd;
}

Fd open_tcp(const Address& address) {
  Fd fd = open_socket(address, SOCK_STREAM);
  set_tcp_options(fd);
  return fd;
}

void set_tcp_options(const Fd& fd) {
  // Accepted sockets inherit these options. A turn's writes already leave together.
  set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
  // Without probes, a read from a machine that has lost its power or its route would never end.
  constexpr int idle_seconds = 60;
  constexpr int seconds_between_probes = 10;
  constexpr int probes = 6;
  set_option(fd, IPPROTO_TCP, TCP_KEEPIDLE, idle_seconds);
  set_option(fd, IPPROTO_TCP, TCP_KEEPINTVL, seconds_between_probes);
  set_option(fd, IPPROTO_TCP, TCP_KEEPCNT, probes);
  set_option(fd, SOL_SOCKET, SO_KEEPALIVE, 1);
}

void set_option(const Fd& fd, int level, int name, int value) {
  checked(setsockopt(fd.get(), level, name, &value, sizeof value), "setsockopt");
}

void bind_to(const Fd& fd, const Address& address, const char* operation) {
  if (address.is_v6()) set_option(fd, IPPROTO_IPV6, IPV6_V6ONLY, 0);
  if (bind(fd.get(), address.native(), address.native_size()) == 0) return;
  const int error = errno;
  throw os_error(error, std::string(operation) + ' ' + address.text());
}

Address local_address(const Fd& socket) {
  ReturnedAddress bound;
  checked(getsockname(socket.get(), bound.get(), &bound.size), "getsockname");
  return bound.address();
}

int unread_bytes(int socket) noexcept {
  int size = 0;
  return ioctl(socket, SIOCINQ, &size) < 0 ? 0 : size;
}

int unacknowledged_bytes(int socket) noexcept {
  int size = 0;
  return ioctl(socket, SIOCOUTQ, &size) < 0 ? 0 : size;
}

}  // namespace weft::io
