#include "poll/descriptor.hpp"

#include <sys/socket.h>

#include "poll/reactor.hpp"

namespace weft::io {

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

ssize_t Descriptor::send_now(std::span<iovec> pieces) noexcept {
  msghdr message{};
  message.msg_iov = pieces.data();
  message.msg_iovlen = pieces.size();
  const ssize_t sent = pieces.size() == 1 ? ::send(fd(), pieces[0].iov_base, pieces[0].iov_len, MSG_NOSIGNAL)
                                          : ::sendmsg(fd(), &message, MSG_NOSIGNAL);
  return sent < 0 ? -errno : sent;
}

}  // namespace weft::io
