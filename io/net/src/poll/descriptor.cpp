#include <weft/io/ext/descriptor.hpp>

#include <csignal>

#include <weft/io/ext/sigpipe.hpp>

#include "poll/network_stack.hpp"
#include "poll/reactor.hpp"

namespace weft::io {

// The signal is blocked for the call, and taken back if it may have been raised. A call that fails after it
// has written something raises it too.
ssize_t without_sigpipe(std::size_t size, ext::FunctionRef<ssize_t()> write) noexcept {
  sigset_t broken_pipe;
  sigset_t before;
  sigemptyset(&broken_pipe);
  sigaddset(&broken_pipe, SIGPIPE);
  pthread_sigmask(SIG_BLOCK, &broken_pipe, &before);
  const ssize_t written = write();
  const ssize_t result = written < 0 ? -errno : written;
  const bool may_have_raised = result == -EPIPE || (result >= 0 && static_cast<std::size_t>(result) < size);
  if (const timespec no_wait{}; may_have_raised) sigtimedwait(&broken_pipe, nullptr, &no_wait);
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  return result;
}

ssize_t write_without_signal(int fd, std::span<iovec> pieces) noexcept {
  std::size_t size = 0;
  for (const iovec& piece : pieces) size += piece.iov_len;
  return without_sigpipe(size, [&] { return writev(fd, pieces.data(), static_cast<int>(pieces.size())); });
}

void Descriptor::attach() {
  Reactor& reactor = Reactor::current();
  reactor.attach(*this);
  reactor_ = &reactor;
}

void Descriptor::close() noexcept {
  if (std::exchange(closing_, true)) return;
  wanted_ = {};
  reactor_->close(*this);
}

void Descriptor::await(Operation readiness) noexcept {
  if (!closing_ && wanted_.add(readiness)) reactor_->start(*this, readiness);
}

void Descriptor::set_receiving(bool receiving) noexcept {
  if (receiving) {
    await(Operation::receive);
  } else if (wanted_.remove(Operation::receive)) {
    reactor_->stop_receiving(*this);
  }
}

void Descriptor::request_flush() noexcept {
  if (!closing_) reactor_->request_flush(*this);
}

void Descriptor::send(std::span<iovec> pieces) noexcept { reactor_->send(*this, pieces); }

ssize_t Descriptor::receive_now(std::span<char> room) noexcept {
  const ssize_t size =
      pipe_ ? read(fd(), room.data(), room.size()) : network_stack().recvfrom(fd(), room, nullptr, nullptr);
  return size < 0 ? -errno : size;
}

ssize_t Descriptor::send_now(std::span<iovec> pieces) noexcept {
  if (pipe_) return write_without_signal(fd(), pieces);
  const ssize_t sent = network_stack().sendto(fd(), pieces, nullptr, 0);
  return sent < 0 ? -errno : sent;
}

}  // namespace weft::io
