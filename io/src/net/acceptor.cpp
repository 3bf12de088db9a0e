#include "net/acceptor.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <string>

#include "poll/reactor.hpp"

namespace weft::io {
namespace {

void set_option(const Fd& fd, int level, int name, int value) {
  checked(setsockopt(fd.get(), level, name, &value, sizeof value), "setsockopt");
}

/// Room for the address that a system call returns.
struct Returned {
  sockaddr* get() noexcept { return reinterpret_cast<sockaddr*>(&storage); }

  sockaddr_storage storage{};
  socklen_t size = sizeof storage;
};

/// Whether the error belongs to a connection that died in the queue, and not to the listener.
bool is_clients_error(int error) noexcept {
  return error == ECONNABORTED || error == EPROTO || error == ENETDOWN || error == ENETUNREACH ||
         error == EHOSTDOWN || error == EHOSTUNREACH;
}

}  // namespace

Fd open_tcp(const Address& address) {
  Fd fd(socket(address.native()->sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (const int error = errno; !fd) throw os_error(error, "open a socket for " + address.text());
  // A turn's writes already leave together. Accepted sockets inherit the option.
  set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
  return fd;
}

Acceptor* Acceptor::listen(const tcp::ListenOptions& options) {
  ext::require_loop("listen");
  Reactor::current();  // A poller that cannot be had is this caller's error.
  const Address wanted(options.host, options.port);
  Fd fd = open_tcp(wanted);
  set_option(fd, SOL_SOCKET, SO_REUSEADDR, 1);
  if (wanted.is_v6()) set_option(fd, IPPROTO_IPV6, IPV6_V6ONLY, 0);
  Returned bound;
  if (bind(fd.get(), wanted.native(), wanted.native_size()) < 0 || ::listen(fd.get(), options.backlog) < 0 ||
      getsockname(fd.get(), bound.get(), &bound.size) < 0) {
    const int error = errno;
    throw os_error(error, "listen on " + wanted.text());
  }
  return new Acceptor(std::move(fd), Address(*bound.get()));
}

Acceptor::Accepted Acceptor::accept() {
  while (!closing()) {
    Returned peer;
    Fd accepted(accept4(fd(), peer.get(), &peer.size, SOCK_NONBLOCK | SOCK_CLOEXEC));
    if (accepted) return {std::move(accepted), Address(*peer.get())};
    if (const int error = errno; error == EAGAIN) {
      await(Operation::readable);
      sleep(callers_);
    } else if (!is_clients_error(error)) {
      throw os_error(error, "accept on " + address_.text());
    }
  }
  throw os_error(EBADF, "accept on " + address_.text());
}

void Acceptor::close() {
  on_dropped();
  close_and_join();
}

void Acceptor::on_dropped() noexcept {
  if (closing()) return;
  // This frees the port now, while io_uring may hold the socket until the next poll.
  shutdown(fd(), SHUT_RDWR);
  Descriptor::close();
}

void Acceptor::on_closed() noexcept {
  wake_all(callers_);
  finish();
}

}  // namespace weft::io
