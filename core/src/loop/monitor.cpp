#include "loop/monitor.hpp"

#include <algorithm>

#include "loop/loop.hpp"
#include "loop/scheduler.hpp"

namespace weft::detail {

void Monitor::start(Scheduler& scheduler) {
  if (simulation == nullptr) thread_.emplace("weft-monitor", [this, &scheduler] { run(scheduler); });
}

void Monitor::stop() noexcept {
  ticker_.stop();
  thread_.reset();
}

void Monitor::run(Scheduler& scheduler) noexcept {
  constexpr std::chrono::milliseconds tick(1);
  const auto any_watched = [&] {
    return std::ranges::any_of(scheduler.loops(), [](const auto& loop) { return loop->watched(); });
  };
  while (ticker_.running()) {
    for (const auto& loop : scheduler.loops()) {
      if (loop->watched()) loop->oversee();
    }
    if (!any_watched()) ticker_.park(any_watched);
    ticker_.wait(tick);
  }
}

}  // namespace weft::detail
