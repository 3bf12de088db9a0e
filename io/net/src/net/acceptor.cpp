#include "net/acceptor.hpp"

#include <fcntl.h>
#include <sys/socket.h>

#include <chrono>
#include <string>

#include <weft/errors.hpp>
#include <weft/ext/alarm.hpp>

#include "poll/reactor.hpp"

namespace weft::io {
namespace {

/// Whether the error belongs to a connection that died in the queue, and not to the listener.
bool is_clients_error(int error) noexcept {
  return error == ECONNABORTED || error == EPROTO || error == ENETDOWN || error == ENETUNREACH ||
         error == EHOSTDOWN || error == EHOSTUNREACH;
}

bool is_shortage(int error) noexcept {
  return error == EMFILE || error == ENFILE || error == ENOBUFS || error == ENOMEM;
}

}  // namespace

Fd listen_on(const tcp::ListenOptions& options) {
  ext::require_loop("listen");
  Reactor::current();  // A poller that cannot be had is this caller's error.
  const Address wanted(options.host, options.port);
  Fd fd = open_tcp(wanted);
  set_option(fd, SOL_SOCKET, SO_REUSEADDR, 1);
  bind_to(fd, wanted, "listen on");
  if (::listen(fd.get(), options.backlog) < 0) {
    const int error = errno;
    throw os_error(error, "listen on " + wanted.text());
  }
  return fd;
}

Acceptor* Acceptor::listen(const tcp::ListenOptions& options) {
  Fd fd = listen_on(options);
  const Address bound = local_address(fd);
  return new Acceptor(std::move(fd), bound, Ownership::own);
}

Acceptor* Acceptor::share(const Fd& listener) {
  const Address bound = local_address(listener);
  Fd copy(checked(fcntl(listener.get(), F_DUPFD_CLOEXEC, 0), "copy a listening socket"));
  return new Acceptor(std::move(copy), bound, Ownership::shared);
}

Acceptor::Accepted Acceptor::accept() {
  ReturnedAddress peer;
  Fd accepted = accept_from(peer);
  return {std::move(accepted), Address(*peer.get())};
}

Fd Listening::accept_from(ReturnedAddress& peer) {
  while (!closing()) {
    Fd accepted(accept4(fd(), peer.get(), &peer.size, SOCK_NONBLOCK | SOCK_CLOEXEC));
    if (accepted) return accepted;
    if (const int error = errno; error == EAGAIN) {
      await(Operation::readable);
      sleep(callers_);
    } else if (is_shortage(error)) {
      sit_out(error);
    } else if (!is_clients_error(error)) {
      throw os_error(error, "accept on " + name());
    }
  }
  throw os_error(EBADF, "accept on " + name());
}

// No event says that a descriptor has become free. Clients wait in the kernel's queue meanwhile.
void Listening::sit_out(int shortage) {
  using namespace std::chrono_literals;
  if (now() >= quiet_until_) {
    quiet_until_ = now() + 10s;
    report_error("listener", std::make_exception_ptr(os_error(shortage, "accept on " + name())));
  }
  struct Pause : ext::Alarm {
    explicit Pause(Sleepers& its_callers) noexcept
        : Alarm([](Alarm& self) noexcept { wake_all(static_cast<Pause&>(self).callers); }),
          callers(its_callers) {}
    Sleepers& callers;
  } pause(callers_);
  pause.set_referenced(false);  // The handle decides that.
  pause.arm(now() + 20ms);
  sleep(callers_);
}

void Listening::close() {
  on_dropped();
  close_and_join();
}

void Listening::on_dropped() noexcept {
  if (closing()) return;
  // This frees the port now, while io_uring may hold the socket until the next poll.
  if (ownership_ == Ownership::own) shutdown(fd(), SHUT_RDWR);
  Descriptor::close();
}

void Listening::on_closed() noexcept {
  wake_all(callers_);
  finish();
}

}  // namespace weft::io
