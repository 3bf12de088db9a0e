#include "inspect/watchdog.hpp"

#include <algorithm>
#include <string>

#include <weft/log.hpp>

#include "inspect/sighting.hpp"
#include "loop/loop.hpp"
#include "loop/scheduler.hpp"
#include "support/signals.hpp"

namespace weft::detail {

namespace {
using namespace std::chrono_literals;
using std::chrono::nanoseconds;

constexpr auto between_reports = 10s;  ///< Of one loop.

/// So that a loop which wakes for each request seldom has to wake the watchdog too.
constexpr auto linger = 50ms;
}  // namespace

Watchdog::Watchdog(Scheduler& scheduler)
    : scheduler_(scheduler),
      limit_(scheduler.options().stall_limit.length()),
      watches_(scheduler.loops().size()) {
  if (simulation != nullptr) return;
  for (const auto& loop : scheduler.loops()) {
    loop->pulse().report_to(*this);
    load_meter_.add_loop(loop->pulse());
  }
  const SignalsBlocked blocked;
  thread_.emplace("weft-watchdog", [this] { run(); });
}

void Watchdog::stop() noexcept {
  if (!thread_) return;
  ticker_.stop();
  thread_.reset();
}

void Watchdog::run() noexcept {
  const FaultsUnblocked unblocked;
  const nanoseconds tick = std::clamp<nanoseconds>(limit_ / 4, 1ms, 10ms);
  TimePoint previous = now();
  for (TimePoint last_active = previous; ticker_.running();) {
    ticker_.wait(tick);
    load_meter_.sample();
    const TimePoint present = now();
    // After a debugger or a suspension has stopped every thread, one step must not make a stall.
    const nanoseconds step = std::min(present - std::exchange(previous, present), limit_ / 2);
    for (std::size_t index = 0; index < watches_.size(); ++index) {
      if (look_at(index, present, step)) last_active = present;
    }
    if (present - last_active < linger) continue;
    load_meter_.reset();
    ticker_.park([this] {
      return !std::ranges::all_of(scheduler_.loops(),
                                  [](const auto& loop) { return loop->inbox().asleep(); });
    });
    previous = last_active = now();
  }
}

bool Watchdog::look_at(std::size_t index, TimePoint present, nanoseconds step) noexcept {
  Pulse& pulse = scheduler_.loops()[index]->pulse();
  Watch& watch = watches_[index];
  const bool awake = pulse.awake() && pulse.thread() != nullptr;
  if (awake) pulse.tick(present);
  const std::uint32_t progress = pulse.progress();
  const bool moved = std::exchange(watch.progress, progress) != progress;
  if (moved || !awake || watch.since == never) {
    watch.since = awake ? present : never;
    watch.held = {};
    watch.counted = watch.reported = false;
    return moved || awake;
  }

  if (watch.held == 0ns) watch.cpu_time = pulse.thread()->cpu_time();
  watch.held += step;
  if (watch.held < limit_) return true;
  if (!watch.counted && pulse.thread()->is_occupied(watch.cpu_time, limit_)) {
    watch.counted = true;
    ++watch.unreported;
    pulse.count_stall();
  }
  try {
    if (watch.counted && !watch.reported && present >= watch.next_report) report(index);
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the next tick tries again
  }
  return true;
}

void Watchdog::report(std::size_t index) {
  const Pulse& pulse = scheduler_.loops()[index]->pulse();
  Watch& watch = watches_[index];
  const auto stuck = [&] { return pulse.awake() && pulse.progress() == watch.progress; };
  const auto held = std::chrono::floor<std::chrono::milliseconds>(now() - watch.since);
  const Sighting sighting = pulse.thread()->sight(stuck);
  // What was seen after its end would blame the innocent.
  if (!stuck() && sighting.name.empty()) return;

  std::vector<LogField> fields{{"loop", std::to_string(index)}};
  if (!sighting.name.empty()) fields.push_back({"source", sighting.name});
  fields.push_back({"held_ms", std::to_string(held.count())});
  fields.push_back({"state", sighting.blocked ? "blocked" : "running"});
  if (watch.unreported > 1) fields.push_back({"unreported", std::to_string(watch.unreported - 1)});
  if (sighting.backtrace.size != 0) fields.push_back({"backtrace", symbolize(sighting.backtrace)});
  log(LogLevel::warning, "a loop is stalled", fields);
  watch.reported = true;
  watch.unreported = 0;
  watch.next_report = now() + between_reports;
}

}  // namespace weft::detail
