#include "monitor/monitor.hpp"

#include <algorithm>

#include "loop/loop.hpp"
#include "loop/scheduler.hpp"
#include "support/signals.hpp"

namespace weft::detail {

namespace {
using namespace std::chrono_literals;
using std::chrono::nanoseconds;

constexpr auto tick = 1ms;

/// So that a loop which wakes for each request seldom has to wake the monitor too.
constexpr auto park_after = 50ms;
}  // namespace

Monitor::Monitor(Scheduler& scheduler, StallDetector::NameOf name_of)
    : scheduler_(scheduler), stalls_(scheduler, std::move(name_of)) {
  if (!real_threads()) return;
  for (const auto& loop : scheduler.loops()) load_meter_.add_loop(loop->probe());
  const SignalsBlocked blocked;
  thread_.emplace("weft-monitor", [this] { run(); });
}

void Monitor::stop() noexcept {
  scheduler_.monitor_ticker().stop();
  thread_.reset();
  stalls_.join_report();
}

void Monitor::run() noexcept {
  Ticker& ticker = scheduler_.monitor_ticker();
  const auto& loops = scheduler_.loops();
  const auto any_watched = [&] { return std::ranges::any_of(loops, &ext::Loop::watched); };
  const auto any_awake = [&] {
    return std::ranges::any_of(loops,
                               [](const auto& loop) { return loop->watched() || !loop->inbox().asleep(); });
  };
  const nanoseconds period =
      std::clamp<nanoseconds>(scheduler_.options().stall_limit.length() / 4, tick, 10ms);
  TimePoint sampled = now();
  for (TimePoint last_active = sampled; ticker.running();) {
    for (const auto& loop : loops) {
      if (loop->watched()) loop->on_monitor_tick();
    }
    if (const TimePoint present = now(); present >= sampled + period) {
      load_meter_.sample();
      if (stalls_.sample(present, present - std::exchange(sampled, present))) last_active = present;
    }
    if (sampled - last_active >= park_after) {
      load_meter_.reset();
      ticker.sleep(never, any_awake);
      sampled = last_active = now();
    } else if (!any_watched() && !ticker.sleep(sampled + period, any_watched)) {
      continue;
    }
    // Also after a notice, so that the loops wake this thread once in a tick at most.
    ticker.wait(tick);
  }
}

}  // namespace weft::detail
