#pragma once

#include <optional>

#include "support/host.hpp"

namespace weft::detail {

class Scheduler;

/// A thread that looks at the busy loops once a millisecond, so that they need not look at the clock. It ends
/// long slices and finds thieves for work that is left waiting. While no loop has tasks, it sleeps.
class Monitor {
 public:
  /// Throws `std::system_error`.
  void start(Scheduler& scheduler);

  /// Before the first loop's thread ends.
  void stop() noexcept;

  /// Called by a loop that has just set its `watched` flag. The monitor sets `parked` and then reads the
  /// flags, all sequentially consistent, so one of the two sees the other.
  void notice() noexcept {
    std::uint32_t expected = parked;
    if (state_.load() == parked && state_.compare_exchange_strong(expected, ticking)) futex_wake(state_);
  }

 private:
  enum State : std::uint8_t { ticking, parked, stopped };

  void run(Scheduler& scheduler) noexcept;

  Futex state_{ticking};
  std::optional<Thread> thread_;
};

}  // namespace weft::detail
