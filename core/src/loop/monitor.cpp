#include "loop/monitor.hpp"

#include <algorithm>

#include "loop/loop.hpp"
#include "loop/scheduler.hpp"

namespace weft::detail {

void Monitor::start(Scheduler& scheduler) {
  if (simulation == nullptr) thread_.emplace("weft-monitor", [this, &scheduler] { run(scheduler); });
}

void Monitor::stop() noexcept {
  state_.store(stopped);
  futex_wake(state_);
  thread_.reset();
}

void Monitor::run(Scheduler& scheduler) noexcept {
  constexpr std::chrono::milliseconds tick(1);
  const auto any_watched = [&] {
    return std::ranges::any_of(scheduler.loops(), [](const auto& loop) { return loop->watched(); });
  };
  while (state_.load() != stopped) {
    scheduler.allow_call_for_help();
    for (const auto& loop : scheduler.loops()) {
      if (!loop->watched()) continue;
      loop->end_slice_if_long();
      if (loop->has_stealable()) scheduler.wake_one();
    }
    if (std::uint32_t expected = ticking;
        !any_watched() && state_.compare_exchange_strong(expected, parked)) {
      if (any_watched()) notice();
      while (state_.load() == parked) futex_wait(state_, parked, never);
    }
    futex_wait(state_, ticking, now() + tick);
  }
}

}  // namespace weft::detail
