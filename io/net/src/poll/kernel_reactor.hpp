#pragma once

#include <memory>

#include <weft/io/detail/large_blocks.hpp>

#include "poll/reactor.hpp"

namespace weft::io {

/// What the reactors on epoll and on io_uring share: they sleep in the kernel, which also wakes them.
class KernelReactor : public Reactor {
 public:
  void poll(TimePoint deadline) noexcept final;
  void wake() noexcept final;

 protected:
  explicit KernelReactor(std::size_t small_receive);

  /// Handles the kernel's events. If `block` is true it first waits for one, which may come from `wake_fd` or
  /// `timer`.
  virtual void collect(bool block) noexcept = 0;

  /// An eventfd and a timerfd. Watch both edge-triggered, and never read them. Call `timer_fired` for each
  /// event of the timer.
  int wake_fd() const noexcept { return wake_fd_.get(); }
  int timer() const noexcept { return timer_.get(); }
  void timer_fired() noexcept { timer_deadline_ = never; }

 private:
  void set_timer(TimePoint deadline) noexcept;

  LargeBlocks large_blocks_;
  const Fd wake_fd_;
  const Fd timer_;
  TimePoint timer_deadline_ = never;
};

/// Each throws `std::system_error` if the kernel refuses.
std::unique_ptr<Reactor> make_epoll();
std::unique_ptr<Reactor> make_uring();

}  // namespace weft::io
