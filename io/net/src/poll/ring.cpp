#include "poll/ring.hpp"

#include <algorithm>
#include <atomic>
#include <exception>

#include <weft/errors.hpp>
#include <weft/io/ext/fd.hpp>

namespace weft::io {
namespace {

// From Linux 6.15, whose headers may be missing. Without the flag, an idle loop counts as waiting for a disk.
constexpr unsigned feature_no_iowait = 1U << 17;
constexpr unsigned enter_no_iowait = 1U << 7;

/// Any failure but a temporary one means that the ring is gone, and with it every socket of the loop.
void check_entered(int result) noexcept {
  if (result >= 0 || result == -EINTR || result == -EAGAIN || result == -EBUSY || result == -ENOMEM) return;
  report_error("poller", std::make_exception_ptr(os_error(-result, "io_uring_enter")));
  std::terminate();
}

}  // namespace

Ring::Ring() {
  io_uring_params parameters{};
  parameters.flags =
      IORING_SETUP_SINGLE_ISSUER | IORING_SETUP_DEFER_TASKRUN | IORING_SETUP_SUBMIT_ALL | IORING_SETUP_CQSIZE;
  parameters.cq_entries = completion_count;
  if (const int result = io_uring_queue_init_params(request_count, &ring_, &parameters); result < 0) {
    throw os_error(-result, "io_uring is not available: io_uring_setup");
  }

  if ((parameters.features & feature_no_iowait) != 0) wait_flags_ |= enter_no_iowait;

  memory_->table = {};
  io_uring_buf_reg registration{};
  registration.ring_addr = reinterpret_cast<std::uintptr_t>(table());
  registration.ring_entries = buffer_count;
  registration.bgid = buffer_group;
  if (const int result = io_uring_register_buf_ring(&ring_, &registration, 0); result < 0) {
    io_uring_queue_exit(&ring_);
    throw os_error(-result, "io_uring is not available: io_uring_register");
  }
  for (unsigned id = 0; id < buffer_count; ++id) provide(id);
}

io_uring_sqe* Ring::request() noexcept {
  while (io_uring_sq_space_left(&ring_) == 0) check_entered(io_uring_submit(&ring_));
  return io_uring_get_sqe(&ring_);
}

const msghdr* Ring::message_for(const io_uring_sqe* request, std::span<iovec> pieces) noexcept {
  Message& message = memory_->messages[request - ring_.sq.sqes];
  std::ranges::copy(pieces, message.pieces.begin());
  message.header = {};
  message.header.msg_iov = message.pieces.data();
  message.header.msg_iovlen = pieces.size();
  return &message.header;
}

unsigned Ring::enter(bool block) noexcept {
  // Completions are deferred until the kernel is asked for them, so even a poll that must not block enters
  // it.
  check_entered(block ? submit_and_wait() : io_uring_submit_and_get_events(&ring_));
  return io_uring_cq_ready(&ring_);
}

// liburing 2.3 cannot add a flag to its own call.
int Ring::submit_and_wait() noexcept {
  ring_.sq.sqe_head = ring_.sq.sqe_tail;
  std::atomic_ref(*ring_.sq.ktail).store(ring_.sq.sqe_tail, std::memory_order_release);
  return io_uring_enter(ring_.ring_fd, io_uring_sq_ready(&ring_), 1, wait_flags_, nullptr);
}

Ring::Completion Ring::take() noexcept {
  const Completion completion = peek(0);
  io_uring_cq_advance(&ring_, 1);
  return completion;
}

void Ring::provide(unsigned id) noexcept {
  // Not `io_uring_buf_ring_add`: some kernel headers give its flexible array the wrong offset in C++.
  io_uring_buf& entry = memory_->table[provided_++ % buffer_count];
  entry.addr = reinterpret_cast<std::uintptr_t>(buffer(id));
  entry.len = buffer_size;
  entry.bid = static_cast<std::uint16_t>(id);
  io_uring_buf_ring_advance(table(), 1);
}

}  // namespace weft::io
