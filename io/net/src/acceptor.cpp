#include "acceptor.hpp"

#include <sys/socket.h>

#include <chrono>
#include <string>

#include <weft/errors.hpp>
#include <weft/ext/alarm.hpp>

#include "poll/reactor.hpp"

namespace weft::io {
namespace {

bool is_shortage(int error) noexcept {
  return error == EMFILE || error == ENFILE || error == ENOBUFS || error == ENOMEM;
}

}  // namespace

bool is_clients_error(int error) noexcept {
  return error == ECONNABORTED || error == EPROTO || error == ENETDOWN || error == ENETUNREACH ||
         error == EHOSTDOWN || error == EHOSTUNREACH;
}

Fd listen_on(const tcp::ListenOptions& options, bool reuse_port) {
  ext::require_loop("listen");
  Reactor::current();  // If the loop cannot make its poller, this is the call that throws.
  const Address wanted(options.host, options.port);
  Fd fd = open_tcp(wanted);
  set_option(fd, SOL_SOCKET, SO_REUSEADDR, 1);
  if (reuse_port) set_option(fd, SOL_SOCKET, SO_REUSEPORT, 1);
  bind_to(fd, wanted, "listen on");
  if (network_stack().listen(fd.get(), options.backlog) < 0) {
    const int error = errno;
    throw os_error(error, "listen on " + wanted.text());
  }
  return fd;
}

tcp::Listener share_listener(const Fd& socket) {
  Fd copy(checked(network_stack().dup(socket.get()), "copy a listening socket"));
  return tcp::Listener(new Acceptor(std::move(copy), local_address(socket), Acceptor::Ownership::shared));
}

Accepted accept_fd(const tcp::Listener& listener) {
  return on_home_loop(Acceptor::of(listener), &Acceptor::accept);
}

Accepted Acceptor::accept() {
  ReturnedAddress peer;
  Fd accepted = accept_from(peer);
  return {std::move(accepted), peer.address()};
}

Fd ListeningSocket::accept_from(ReturnedAddress& peer) {
  while (!closing()) {
    Fd accepted(network_stack().accept(fd(), peer.get(), &peer.size));
    if (accepted) return accepted;
    if (const int error = errno; error == EAGAIN) {
      await(Operation::readable);
      wait(callers_);
    } else if (is_shortage(error)) {
      const Waiting waiting(*this);
      backoff_.pause(std::make_exception_ptr(os_error(error, "accept on " + name())), &callers_);
    } else if (!is_clients_error(error)) {
      throw os_error(error, "accept on " + name());
    }
  }
  throw os_error(EBADF, "accept on " + name());
}

void AcceptBackoff::pause(const std::exception_ptr& problem, ext::Notify* wake) {
  using namespace std::chrono_literals;
  if (now() >= next_report_.load()) {
    next_report_.store(now() + 10s);
    report_error(source_, problem);
  }
  struct Pause : ext::Alarm {
    explicit Pause(ext::Notify* shared) noexcept
        : Alarm([](Alarm& self) noexcept { static_cast<Pause&>(self).over.notify_all(); }),
          over(shared != nullptr ? *shared : own) {}
    ext::Notify own;
    ext::Notify& over;
  } pause(wake);
  pause.set_referenced(false);
  pause.arm(now() + 20ms);
  pause.over.wait(Awaited{"room for another connection"});
}

void ListeningSocket::close() {
  on_dropped();
  close_and_join();
}

void ListeningSocket::on_dropped() noexcept {
  if (closing()) return;
  // This frees the port now, while io_uring may hold the socket until the next poll.
  if (ownership_ == Ownership::own) network_stack().shutdown(fd(), SHUT_RDWR);
  Descriptor::close();
}

void ListeningSocket::on_closed() noexcept {
  callers_.notify_all();
  finish();
}

}  // namespace weft::io
