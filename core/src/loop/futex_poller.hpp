#pragma once

#include <weft/ext/poller.hpp>

#include "support/host.hpp"

namespace weft::detail {

/// Where a loop sleeps until it has done any I/O.
class FutexPoller final : public ext::Poller {
 public:
  void poll(TimePoint deadline) noexcept override {
    if (deadline == at_once) return;
    futex_wait(woken_, 0, deadline);
    // Acquire, paired with the release in `wake`: a wake that this absorbs has its cause seen by the caller.
    woken_.exchange(0, std::memory_order_acquire);
  }

  void wake() noexcept override {
    woken_.store(1, std::memory_order_release);
    futex_wake(woken_);
  }

 private:
  Futex woken_{0};
};

}  // namespace weft::detail
