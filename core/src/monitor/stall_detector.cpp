#include "monitor/stall_detector.hpp"

#include <algorithm>

#include <weft/log.hpp>

#include "loop/loop.hpp"
#include "loop/scheduler.hpp"
#include "support/signals.hpp"

namespace weft::detail {

using namespace std::chrono_literals;
using std::chrono::nanoseconds;

StallDetector::StallDetector(Scheduler& scheduler, NameOf name_of)
    : scheduler_(scheduler),
      name_of_(std::move(name_of)),
      limit_(scheduler.options().stall_limit.length()),
      loops_(scheduler.loops().size()) {}

bool StallDetector::sample(TimePoint present, nanoseconds elapsed) noexcept {
  if (report_ && report_->done.load(std::memory_order_relaxed)) join_report();
  // After a debugger or a suspension has stopped every thread, one step must not make a stall.
  const nanoseconds step = std::min(elapsed, limit_ / 2);
  bool active = false;
  for (std::size_t index = 0; index < loops_.size(); ++index)
    active = look_at(index, present, step) || active;
  return active;
}

/// False if the loop has slept since the last look.
bool StallDetector::look_at(std::size_t index, TimePoint present, nanoseconds step) noexcept {
  LoopProbe& probe = scheduler_.loops()[index]->probe();
  LoopState& loop = loops_[index];
  const bool awake = probe.awake() && probe.thread() != nullptr;
  if (awake) probe.tick(present);
  const std::uint32_t progress = probe.progress();
  const bool moved = std::exchange(loop.progress, progress) != progress;
  if (moved || !awake || loop.since == never) {
    loop.since = awake ? present : never;
    loop.held = {};
    loop.counted = false;
    return moved || awake;
  }

  if (loop.held == 0ns) loop.cpu_time = probe.thread()->cpu_time();
  loop.held += step;
  if (loop.held < limit_) return true;
  if (!loop.counted && probe.thread()->is_occupied(loop.cpu_time, limit_)) {
    loop.counted = true;
    ++loop.unreported;
    probe.count_stall();
  }
  if (loop.counted && loop.reported_since != loop.since && present >= loop.next_report && !report_)
    start_report(index);
  return true;
}

// If there is no thread or no memory for the report, the next sample tries again.
void StallDetector::start_report(std::size_t index) noexcept try {
  Report& report = report_.emplace(index, loops_[index]);
  report.thread.emplace("weft-stall", [this, &report] {
    try {
      const FaultsUnblocked unblocked;
      log_stall(report);
    } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): see above
    }
    report.done.store(true, std::memory_order_relaxed);
  });
} catch (const std::exception&) {
  report_.reset();
}

void StallDetector::join_report() noexcept {
  constexpr auto between_reports = 10s;  // Of one loop.
  if (!report_) return;
  report_->thread.reset();
  if (LoopState& loop = loops_[report_->loop]; report_->logged_at != never) {
    loop.reported_since = report_->state.since;
    loop.unreported -= report_->state.unreported;
    loop.next_report = report_->logged_at + between_reports;
  }
  report_.reset();
}

void StallDetector::log_stall(Report& report) const {
  LoopProbe& probe = scheduler_.loops()[report.loop]->probe();
  const LoopState& loop = report.state;
  const auto stuck = [&] { return probe.awake() && probe.progress() == loop.progress; };
  const auto held = std::chrono::floor<std::chrono::milliseconds>(now() - loop.since);
  auto [work, stack] = probe.sample_stall(stuck);
  // A stack that was sampled after the stall had ended belongs to other work.
  if (!stuck() && work.id == 0) return;
  if (work.id != 0 && work.name.empty()) work.name = name_of_(work.id);

  std::vector<LogField> fields{{"loop", std::to_string(report.loop)}};
  if (!work.name.empty()) fields.push_back({"source", work.name});
  fields.push_back({"held_ms", std::to_string(held.count())});
  fields.push_back({"state", stack.blocked ? "blocked" : "running"});
  if (loop.unreported > 1) fields.push_back({"unreported", std::to_string(loop.unreported - 1)});
  if (stack.backtrace.size != 0) fields.push_back({"backtrace", symbolize(stack.backtrace)});
  log(LogLevel::warning, "a loop is stalled", fields);
  report.logged_at = now();
}

}  // namespace weft::detail
