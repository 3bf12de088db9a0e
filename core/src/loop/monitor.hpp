#pragma once

#include <optional>

#include "support/host.hpp"
#include "support/ticker.hpp"

namespace weft::detail {

class Scheduler;

/// A thread that looks at the busy loops once a millisecond, for what they cannot see themselves. It
/// ends slices that overrun, and calls thieves for work that is left waiting. While no loop has tasks, it
/// sleeps.
class Monitor {
 public:
  /// Throws `std::system_error`.
  void start(Scheduler& scheduler);

  /// Before the first loop's thread ends.
  void stop() noexcept;

  /// Called by a loop that has just set its `watched` flag.
  void notice() noexcept { ticker_.notice(); }

 private:
  void run(Scheduler& scheduler) noexcept;

  Ticker ticker_;
  std::optional<Thread> thread_;
};

}  // namespace weft::detail
