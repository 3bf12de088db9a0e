#include "poll/port_proxy.hpp"

#include <sys/epoll.h>

#include "poll/reactor.hpp"

namespace weft::io {

PortProxy::PortProxy(int socket) {
  if (Reactor::current().kind() != PollerKind::io_uring) return;
  epoll_ = Fd(checked(epoll_create1(EPOLL_CLOEXEC), "epoll_create1"));
  epoll_event event{.events = EPOLLIN, .data = {}};
  checked(epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, socket, &event), "epoll_ctl");
}

}  // namespace weft::io
