#pragma once

#include <chrono>
#include <cstdint>

#include "support/host.hpp"

namespace weft::detail {

/// Where the monitor thread waits, and how loops wake it.
///
/// A loop sets a flag of its own and then calls a `notice` function. The monitor stores its state and then
/// reads the loops' flags. All four accesses are sequentially consistent, so one side sees the other.
class Ticker {
 public:
  // Any thread.

  /// A loop has got tasks. It ends a `sleep` of either kind.
  void notice_work() noexcept { wake_from(sleeping); }
  /// A loop has woken. It ends only a `sleep` that has no deadline.
  void notice_wake() noexcept { wake_from(parked); }

  void stop() noexcept {
    state_.store(stopped);
    futex_wake(state_);
  }

  // The monitor's thread.

  bool running() const noexcept { return state_.load() != stopped; }

  /// Only `stop` ends this wait early.
  void wait(std::chrono::nanoseconds tick) const noexcept { futex_wait(state_, ticking, now() + tick); }

  /// Blocks until a notice or `stop`, unless `any_busy()`. False if the deadline came first.
  bool sleep(TimePoint deadline, auto any_busy) noexcept {
    std::uint32_t asleep = deadline == never ? parked : sleeping;
    if (std::uint32_t expected = ticking; !state_.compare_exchange_strong(expected, asleep)) return true;
    if (any_busy()) notice_work();
    while (state_.load() == asleep && now() < deadline) futex_wait(state_, asleep, deadline);
    return !state_.compare_exchange_strong(asleep, ticking);
  }

 private:
  enum State : std::uint8_t { stopped, ticking, sleeping, parked };

  void wake_from(State lightest) noexcept {
    for (std::uint32_t seen = state_.load(); seen >= lightest;) {
      if (state_.compare_exchange_weak(seen, ticking)) return futex_wake(state_);
    }
  }

  Futex state_{ticking};
};

}  // namespace weft::detail
