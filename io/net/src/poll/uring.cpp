// The reactor on io_uring. A request's tag is the address of its descriptor plus its operation. The kernel
// may use a request's memory until its last completion, whatever has been cancelled, so a descriptor is
// released only then.
#include <poll.h>

#include <cstdint>

#include "poll/kernel_reactor.hpp"
#include "poll/ring.hpp"

namespace weft::io {

class Uring final : public KernelReactor {
 public:
  Uring() : KernelReactor(small_receive) {
    watch(wake_tag);
    watch(timer_tag);
  }
  ~Uring() override { close_all(); }

  PollerKind kind() const noexcept override { return PollerKind::io_uring; }

  void start(Descriptor& descriptor, Operation operation) noexcept override {
    if (operation == Operation::receive && descriptor.has_input_) return queue_receive(descriptor);
    if (!descriptor.in_kernel_.add(operation)) return;
    io_uring_sqe* request = ring_.request();
    request->user_data = tag_of(descriptor, operation);
    switch (operation) {
      case Operation::readable: return io_uring_prep_poll_add(request, descriptor.readable_fd(), POLLIN);
      case Operation::writable: return io_uring_prep_poll_add(request, descriptor.fd(), POLLOUT);
      case Operation::hangup: return io_uring_prep_poll_add(request, descriptor.fd(), POLLRDHUP);
      default: prepare_receive(request, descriptor);
    }
  }

  /// The receive is cancelled by the next poll, unless the consumer has caught up by then.
  void stop_receiving(Descriptor& descriptor) noexcept override {
    descriptor.link<ReceiveQueued>().unlink();
    if (descriptor.in_kernel_.has(Operation::receive) && !descriptor.polling_)
      stopping_.push_back(descriptor);
  }

  bool send_in_batch(Descriptor& descriptor, std::span<iovec> pieces) noexcept override {
    constexpr int flags = MSG_NOSIGNAL | MSG_DONTWAIT;
    constexpr std::size_t longest = std::size_t{1} << 30;  // A request's length has 32 bits.
    descriptor.in_kernel_.add(Operation::send);
    io_uring_sqe* request = ring_.request();
    if (pieces.size() == 1) {
      io_uring_prep_send(request, descriptor.fd(), pieces[0].iov_base, std::min(pieces[0].iov_len, longest),
                         flags);
    } else {
      io_uring_prep_sendmsg(request, descriptor.fd(), ring_.message_for(request, pieces), flags);
    }
    request->user_data = tag_of(descriptor, Operation::send);
    return true;
  }

 private:
  /// A little less than a buffer of the ring holds.
  static constexpr std::size_t small_receive = std::size_t{16} * 1024;

  // The tags with no descriptor.
  static constexpr std::uint64_t cancel_tag = 0;
  static constexpr std::uint64_t wake_tag = 1;
  static constexpr std::uint64_t timer_tag = 2;
  static constexpr std::uint64_t operation_bits = 7;
  static_assert(alignof(Descriptor) > operation_bits);

  static std::uint64_t tag_of(Descriptor& descriptor, Operation operation) noexcept {
    return reinterpret_cast<std::uintptr_t>(&descriptor) | static_cast<std::uint64_t>(operation);
  }

  // A multishot receive that has emptied the socket waits for another event, and so misses a reset that
  // arrived right after the data. A separate poll watches for a hang-up, and after one each receive is
  // single-shot.
  void prepare_receive(io_uring_sqe* request, Descriptor& descriptor) noexcept {
    descriptor.polling_ = descriptor.is_bulk();
    if (descriptor.polling_) return io_uring_prep_poll_add(request, descriptor.fd(), POLLIN);
    io_uring_prep_recv(request, descriptor.fd(), nullptr, 0, 0);
    request->flags |= IOSQE_BUFFER_SELECT;
    request->buf_group = Ring::buffer_group;
    if (descriptor.exceptional_) return;
    request->ioprio |= IORING_RECV_MULTISHOT;
    start(descriptor, Operation::hangup);
  }

  void hung_up(Descriptor& descriptor) noexcept {
    descriptor.exceptional_ = true;
    if (!descriptor.closing()) cancel(descriptor, Operation::receive);
  }

  void watch(std::uint64_t tag) noexcept {
    io_uring_sqe* request = ring_.request();
    io_uring_prep_poll_multishot(request, tag == wake_tag ? wake_fd() : timer(), POLLIN);
    request->user_data = tag;
  }

  void cancel(Descriptor& descriptor, Operation operation) noexcept {
    if (!descriptor.in_kernel_.has(operation)) return;
    io_uring_sqe* request = ring_.request();
    io_uring_prep_cancel64(request, tag_of(descriptor, operation), 0);
    request->user_data = cancel_tag;
  }

  void remove(Descriptor& descriptor) noexcept override {
    // A send needs no cancelling, because it never waits.
    for (auto operation : {Operation::readable, Operation::writable, Operation::receive, Operation::hangup}) {
      cancel(descriptor, operation);
    }
    if (descriptor.in_kernel_.empty()) release(descriptor);
  }

  void collect(bool block) noexcept override {
    while (Descriptor* descriptor = stopping_.pop_front()) {
      if (!descriptor->wanted_.has(Operation::receive)) cancel(*descriptor, Operation::receive);
    }
    // If all of the starved receives were restarted at once, most would run out of buffers again.
    for (unsigned restarted = 0; restarted < Ring::buffer_count / 2 && !starved_.empty(); ++restarted) {
      start(*starved_.pop_front(), Operation::receive);
    }
    for (unsigned count = ring_.enter(block && starved_.empty() && !has_queued_receives()); count > 0;
         --count) {
      if (count > look_ahead) prefetch(ring_.peek(look_ahead));
      const Ring::Completion completion = ring_.take();
      if (completion.tag > operation_bits) {
        complete(completion);
      } else if (completion.tag != cancel_tag) {
        if (completion.tag == timer_tag) timer_fired();
        if (is_last(completion)) watch(completion.tag);
      }
    }
    run_queued_receives();
  }

  // The kernel's work on a turn's packets has pushed the connections out of the cache.
  static constexpr unsigned look_ahead = 3;
  [[gnu::always_inline]] void prefetch(const Ring::Completion& completion) const noexcept {
    constexpr std::uint64_t line = 64;
    for (std::uint64_t offset = 0; offset < 6 * line; offset += line) {
      __builtin_prefetch(reinterpret_cast<const void*>(completion.tag + offset));
    }
    __builtin_prefetch(ring_.buffer(completion.flags >> IORING_CQE_BUFFER_SHIFT));
  }

  static bool is_last(const Ring::Completion& completion) noexcept {
    return (completion.flags & IORING_CQE_F_MORE) == 0;
  }

  void complete(const Ring::Completion& completion) noexcept {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel hands the address back as a number
    auto& descriptor = *reinterpret_cast<Descriptor*>(completion.tag & ~operation_bits);
    const auto operation = static_cast<Operation>(completion.tag & operation_bits);
    // A handler that closes the descriptor releases it too, if this was its last request.
    const bool was_closing = descriptor.closing();
    if (is_last(completion)) descriptor.in_kernel_.remove(operation);
    switch (operation) {
      case Operation::receive:
        descriptor.polling_ ? polled(descriptor) : received(descriptor, completion);
        break;
      case Operation::send: descriptor.on_sent(completion.result); break;
      case Operation::hangup: hung_up(descriptor); break;
      default: descriptor.deliver_readiness(operation);
    }
    if (was_closing && descriptor.in_kernel_.empty()) release(descriptor);
  }

  void polled(Descriptor& descriptor) noexcept {
    descriptor.has_input_ = true;
    if (descriptor.wanted_.has(Operation::receive)) start(descriptor, Operation::receive);
  }

  void received(Descriptor& descriptor, const Ring::Completion& completion) noexcept {
    const int result = completion.result;
    if ((completion.flags & IORING_CQE_F_BUFFER) != 0) {
      const unsigned id = completion.flags >> IORING_CQE_BUFFER_SHIFT;
      if (result > 0 && !descriptor.closing()) {
        if (static_cast<std::size_t>(result) > small_receive && !descriptor.is_bulk()) {
          descriptor.note_bulk();
          cancel(descriptor, Operation::receive);
        }
        descriptor.on_received({ring_.buffer(id), static_cast<std::size_t>(result)});
      }
      ring_.provide(id);
    }
    if (!is_last(completion) || descriptor.closing()) return;
    descriptor.link<ReceiveQueued>().unlink();
    if (result <= 0 && result != -ENOBUFS && result != -ECANCELED) {
      descriptor.deliver_end(-result);
    } else if (descriptor.wanted_.has(Operation::receive)) {
      result == -ENOBUFS ? starved_.push_back(descriptor) : start(descriptor, Operation::receive);
    }
  }

  Ring ring_;
  ext::List<Descriptor, ReceiveQueued> stopping_;  ///< Their receives may have to be cancelled.
  ext::List<Descriptor, ReceiveQueued> starved_;   ///< Their receives ended because no buffer was free.
};

std::unique_ptr<Reactor> make_uring() { return std::make_unique<Uring>(); }

}  // namespace weft::io
