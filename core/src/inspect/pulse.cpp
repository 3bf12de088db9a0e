#include "inspect/pulse.hpp"

#include <algorithm>
#include <optional>

#include <weft/inspect.hpp>

#include "inspect/recorder.hpp"
#include "inspect/sighting.hpp"
#include "inspect/watchdog.hpp"
#include "loop/loop.hpp"

namespace weft::detail {

namespace {
using namespace std::chrono_literals;

constexpr auto stuck_after = 100ms;
/// For a loop that is given no CPU.
constexpr auto longest_patience = 5s;

std::int64_t twice(TimePoint time) noexcept { return 2 * time.time_since_epoch().count(); }

const metrics::Histogram& lag_histogram() {
  static const metrics::Histogram histogram("weft_loop_lag_seconds",
                                            "How long a busy loop took to begin a new turn, sampled.");
  return histogram;
}

}  // namespace

void work_begins(const ext::Work* work) noexcept { local.loop->pulse().work_begins(work); }

Pulse::Pulse(ext::Loop& loop) noexcept : loop_(loop) { lag_histogram(); }
Pulse::~Pulse() { delete thread(); }

void Pulse::begin() noexcept {
  wake_up();
  if (simulation != nullptr) return;
  const std::lock_guard lock(gate_);
  thread_.store(new Observed, std::memory_order_release);
  raise_flags();
}

void Pulse::count_queues() noexcept {
  idle_stacks_.store(loop_.idle_count_, std::memory_order_relaxed);
  ready_.store(loop_.queue_.size(), std::memory_order_relaxed);
}

void Pulse::fall_asleep() noexcept {
  count_queues();
  busy_.store(busy_.load(std::memory_order_relaxed) + twice(now()) - 1, std::memory_order_relaxed);
}

void Pulse::wake_up() noexcept {
  const TimePoint present = now();
  woke_.store(present, std::memory_order_relaxed);
  recently_.store(present, std::memory_order_relaxed);
  busy_.store(busy_.load(std::memory_order_relaxed) - twice(present) + 1, std::memory_order_relaxed);
  if (watchdog_ != nullptr) watchdog_->notice();
}

void Pulse::raise_flags() noexcept {
  const bool watched = visited_ || !recorders_.empty();
  called_.store(watched || probed_ != never, std::memory_order_relaxed);
  if (const Observed* const observed = thread())
    observed->its_local().watched.store(watched, std::memory_order_relaxed);
}

void Pulse::record(const ext::Work* work) noexcept {
  const auto stopped = [work](const auto& recorder) { return !recorder->record(work); };
  if (std::erase_if(recorders_, stopped) != 0) raise_flags();
}

void Pulse::work_begins(const ext::Work* work) noexcept {
  const std::lock_guard lock(gate_);
  record(work);
}

TimePoint Pulse::probe_counts_from() const noexcept {
  return std::max(probed_, woke_.load(std::memory_order_relaxed));
}

void Pulse::answer() noexcept {
  std::unique_lock lock(gate_);
  count_queues();
  record(nullptr);
  if (probed_ != never) {
    lag_ = now() - probe_counts_from();
    probed_ = never;
    lag_histogram().observe(lag_);
    raise_flags();
  }
  if (!visited_) return;
  paused_.store(true, std::memory_order_relaxed);
  changed_.notify_all();
  changed_.wait(lock, [this] { return !paused_.load(std::memory_order_relaxed); });
}

std::uint32_t Pulse::progress() const noexcept {
  return loop_.slices_.load(std::memory_order_relaxed) + paused_ticks_.load(std::memory_order_relaxed);
}

void Pulse::tick(TimePoint present) noexcept {
  recently_.store(present, std::memory_order_relaxed);
  if (paused_.load(std::memory_order_relaxed)) paused_ticks_.fetch_add(1, std::memory_order_relaxed);
  const std::unique_lock lock(gate_, std::try_to_lock);
  if (!lock || probed_ != never) return;
  probed_ = now();
  raise_flags();
}

std::chrono::nanoseconds Pulse::busy_time() const noexcept {
  const std::int64_t busy = busy_.load(std::memory_order_relaxed);
  return std::chrono::nanoseconds((busy % 2 != 0 ? busy + twice(now()) - 1 : busy) / 2);
}

LoopStats Pulse::stats() {
  const std::lock_guard lock(gate_);
  const std::size_t unparked = idle_stacks_.load(std::memory_order_relaxed) + 1;
  LoopStats stats{.busy = busy_time(),
                  .steals = steals_.load(std::memory_order_relaxed),
                  .stalls = stalls_.load(std::memory_order_relaxed),
                  .stacks = stacks_,
                  .parked = stacks_ - std::min(stacks_, unparked),
                  .ready = ready_.load(std::memory_order_relaxed)};
  if (awake()) stats.lag = probed_ != never ? std::max(lag_, now() - probe_counts_from()) : lag_;
  return stats;
}

/// False if the loop is stuck.
bool Pulse::await_pause(std::unique_lock<std::mutex>& lock) {
  const TimePoint start = now();
  const std::chrono::nanoseconds cpu_time = thread() != nullptr ? thread()->cpu_time() : 0ns;
  // The loop may be past the flag and about to sleep, so one nudge is not enough.
  do {
    loop_.inbox().nudge();
    const std::chrono::nanoseconds waited = now() - start;
    if (waited < stuck_after || thread() == nullptr) continue;
    if (waited > longest_patience || (awake() && thread()->is_occupied(cpu_time, stuck_after))) return false;
  } while (!changed_.wait_for(lock, 1ms, [this] { return paused_.load(std::memory_order_relaxed); }));
  return true;
}

void Pulse::visit(ext::FunctionRef<void(const Sighting*)> read) {
  if (simulation != nullptr) return read(nullptr);  // Its other loops are suspended.
  struct Visit {
    ~Visit() {
      if (!lock) lock.lock();
      pulse.visited_ = false;
      pulse.paused_.store(false, std::memory_order_relaxed);
      pulse.raise_flags();
      pulse.changed_.notify_all();
    }
    Pulse& pulse;
    std::unique_lock<std::mutex> lock;
  } visit{*this, std::unique_lock(gate_)};
  visited_ = true;
  raise_flags();
  if (await_pause(visit.lock)) return read(nullptr);

  const auto stuck = [this] { return !paused_.load(std::memory_order_relaxed); };
  visit.lock.unlock();
  const Sighting sighting = thread()->sight(stuck);
  visit.lock.lock();
  read(stuck() ? &sighting : nullptr);
}

void Pulse::add(std::shared_ptr<Recorder> recorder) {
  const std::lock_guard lock(gate_);
  recorders_.push_back(std::move(recorder));
  if (local.loop == &loop_ && local.run_context != nullptr)
    recorders_.back()->record(&local.run_context->work());
  raise_flags();
}

}  // namespace weft::detail
