#pragma once

#include <chrono>
#include <cstdint>

#include "support/host.hpp"

namespace weft::detail {

/// Paces a thread that looks at the loops while any is busy, and sleeps while none is.
///
/// A loop marks itself busy and then calls `notice`. The thread sets `parked` and then reads the marks. All
/// four are sequentially consistent, so one of the two sees the other.
class Ticker {
 public:
  // Any thread.

  void notice() noexcept {
    std::uint32_t expected = parked;
    if (state_.load() == parked && state_.compare_exchange_strong(expected, ticking)) futex_wake(state_);
  }

  void stop() noexcept {
    state_.store(stopped);
    futex_wake(state_);
  }

  // The paced thread.

  bool running() const noexcept { return state_.load() != stopped; }
  void wait(std::chrono::nanoseconds tick) const noexcept { futex_wait(state_, ticking, now() + tick); }

  /// Blocks until `notice` or `stop`, unless `any_busy()`.
  template <class AnyBusy>
  void park(AnyBusy any_busy) noexcept {
    if (std::uint32_t expected = ticking; !state_.compare_exchange_strong(expected, parked)) return;
    if (any_busy()) notice();
    while (state_.load() == parked) futex_wait(state_, parked, never);
  }

 private:
  enum State : std::uint8_t { ticking, parked, stopped };

  Futex state_{ticking};
};

}  // namespace weft::detail
