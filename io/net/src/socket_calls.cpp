#include "socket_calls.hpp"

#include <linux/sockios.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/ioctl.h>

namespace weft::io {

Fd open_socket(const Address& address, int type) {
  Fd fd(network_stack().socket(address.native()->sa_family, type));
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
  set_option(fd, IPPROTO_TCP, TCP_KEEPIDLE, static_cast<int>(keep_alive_idle.count()));
  set_option(fd, IPPROTO_TCP, TCP_KEEPINTVL, static_cast<int>(keep_alive_interval.count()));
  set_option(fd, IPPROTO_TCP, TCP_KEEPCNT, keep_alive_probes);
  set_option(fd, SOL_SOCKET, SO_KEEPALIVE, 1);
}

void set_option(const Fd& fd, int level, int name, int value) {
  checked(network_stack().setsockopt(fd.get(), level, name, &value, sizeof value), "setsockopt");
}

void bind_to(const Fd& fd, const Address& address, const char* operation) {
  if (address.is_v6()) set_option(fd, IPPROTO_IPV6, IPV6_V6ONLY, 0);
  if (network_stack().bind(fd.get(), address.native(), address.native_size()) == 0) return;
  const int error = errno;
  throw os_error(error, std::string(operation) + ' ' + address.text());
}

Address local_address(const Fd& socket) {
  ReturnedAddress bound;
  checked(network_stack().getsockname(socket.get(), bound.get(), &bound.size), "getsockname");
  return bound.address();
}

int unread_bytes(int socket) noexcept {
  int size = 0;
  return network_stack().ioctl(socket, SIOCINQ, &size) < 0 ? 0 : size;
}

int unacknowledged_bytes(int socket) noexcept {
  int size = 0;
  return network_stack().ioctl(socket, SIOCOUTQ, &size) < 0 ? 0 : size;
}

}  // namespace weft::io
