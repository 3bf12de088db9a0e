#include "loop/probe.hpp"

#include <algorithm>

#include <weft/ext/at_exit.hpp>
#include <weft/inspect.hpp>

#include "loop/loop.hpp"
#include "loop/scheduler.hpp"
#include "loop/trace_recorder.hpp"
#include "sample/peek.hpp"
#include "support/bias.hpp"

namespace weft::detail {

namespace {
using namespace std::chrono_literals;

constexpr auto stuck_after = 100ms;
/// For a loop that is given no CPU.
constexpr auto longest_wait = 5s;

std::int64_t twice(TimePoint time) noexcept { return 2 * time.time_since_epoch().count(); }

const metrics::Histogram& lag_histogram() {
  static const metrics::Histogram histogram("weft_loop_lag_seconds",
                                            "How long a busy loop took to begin a new turn, sampled.");
  return histogram;
}

}  // namespace

void work_begins(const ext::Work* work) noexcept { local.loop->probe().work_begins(work); }

void work_ends() noexcept { const std::lock_guard lock(local.loop->probe().mutex()); }

LoopProbe::LoopProbe(ext::Loop& loop) noexcept : loop_(loop) { lag_histogram(); }
LoopProbe::~LoopProbe() { delete thread(); }

void LoopProbe::begin() noexcept {
  end_sleep();
  if (!real_threads()) return;
  const std::lock_guard lock(mutex_);
  thread_.store(new ThreadSampler, std::memory_order_release);
  raise_flags();
}

void LoopProbe::count_queues() noexcept {
  idle_stacks_.store(loop_.idle_count_, std::memory_order_relaxed);
  ready_.store(loop_.queue_.size(), std::memory_order_relaxed);
}

void LoopProbe::fall_asleep() noexcept {
  count_queues();
  busy_.store(busy_.load(std::memory_order_relaxed) + twice(now()) - 1, std::memory_order_relaxed);
}

void LoopProbe::end_sleep() noexcept {
  const TimePoint present = now();
  woke_.store(present, std::memory_order_relaxed);
  recently_.store(present, std::memory_order_relaxed);
  busy_.store(busy_.load(std::memory_order_relaxed) - twice(present) + 1, std::memory_order_relaxed);
  loop_.scheduler().monitor_ticker().notice_wake();
}

void LoopProbe::raise_flags() noexcept {
  const bool inspected = pause_wanted_ || !recorders_.empty();
  has_request_.store(inspected || lag_asked_at_ != never, std::memory_order_relaxed);
  if (const ThreadSampler* const sampler = thread())
    sampler->its_local().inspected.store(inspected, std::memory_order_relaxed);
}

void LoopProbe::record(const ext::Work* work) noexcept {
  const auto stopped = [work](const auto& recorder) { return !recorder->record(work); };
  if (std::erase_if(recorders_, stopped) != 0) raise_flags();
}

void LoopProbe::work_begins(const ext::Work* work) noexcept {
  const std::lock_guard lock(mutex_);
  record(work);
}

TimePoint LoopProbe::lag_counts_from() const noexcept {
  return std::max(lag_asked_at_, woke_.load(std::memory_order_relaxed));
}

void LoopProbe::answer() noexcept {
  std::unique_lock lock(mutex_);
  count_queues();
  record(nullptr);
  if (lag_asked_at_ != never) {
    lag_ = now() - lag_counts_from();
    lag_asked_at_ = never;
    lag_histogram().observe(lag_);
    raise_flags();
  }
  if (!pause_wanted_) return;
  paused_.store(true, std::memory_order_relaxed);
  changed_.notify_all();
  changed_.wait(lock, [this] { return !paused_.load(std::memory_order_relaxed); });
}

std::uint32_t LoopProbe::progress() const noexcept {
  return loop_.slices_.load(std::memory_order_relaxed) + paused_ticks_.load(std::memory_order_relaxed);
}

void LoopProbe::tick(TimePoint present) noexcept {
  recently_.store(present, std::memory_order_relaxed);
  if (paused_.load(std::memory_order_relaxed)) paused_ticks_.fetch_add(1, std::memory_order_relaxed);
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock || lag_asked_at_ != never) return;
  lag_asked_at_ = now();
  raise_flags();
}

std::chrono::nanoseconds LoopProbe::busy_time() const noexcept {
  const std::int64_t busy = busy_.load(std::memory_order_relaxed);
  return std::chrono::nanoseconds((busy % 2 != 0 ? busy + twice(now()) - 1 : busy) / 2);
}

LoopStats LoopProbe::stats() {
  const std::lock_guard lock(mutex_);
  const std::size_t unparked = idle_stacks_.load(std::memory_order_relaxed) + 1;
  LoopStats stats{.busy = busy_time(),
                  .steals = steals_.load(std::memory_order_relaxed),
                  .stalls = stalls_.load(std::memory_order_relaxed),
                  .stacks = stacks_,
                  .parked = stacks_ - std::min(stacks_, unparked),
                  .ready = ready_.load(std::memory_order_relaxed)};
  if (awake()) stats.lag = lag_asked_at_ != never ? std::max(lag_, now() - lag_counts_from()) : lag_;
  return stats;
}

/// False if the loop is stuck.
bool LoopProbe::await_pause(std::unique_lock<std::mutex>& lock) {
  const TimePoint start = now();
  const std::chrono::nanoseconds cpu_time = thread() != nullptr ? thread()->cpu_time() : 0ns;
  // The loop may be past the flag and about to sleep, so one `wake_if_asleep` is not enough.
  do {
    loop_.inbox().wake_if_asleep();
    const std::chrono::nanoseconds waited = now() - start;
    if (waited < stuck_after || thread() == nullptr) continue;
    if (waited > longest_wait || (awake() && thread()->is_occupied(cpu_time, stuck_after))) return false;
  } while (!changed_.wait_for(lock, 1ms, [this] { return paused_.load(std::memory_order_relaxed); }));
  return true;
}

// A run context that ends first stops being the thread's, and then looks at `inspected`. This function sets
// the flag, and then looks at the thread's run context. The first fence orders both pairs, so the run context
// that is found here cannot finish its destructor before `mutex_` is released. The second fence makes that
// run context's constructor visible.
RunningWork LoopProbe::running_work() {
  Local& its_local = thread()->its_local();
  const std::lock_guard lock(mutex_);
  its_local.inspected.store(true, std::memory_order_relaxed);
  const ext::AtExit lower_flag([this] { raise_flags(); });
  if (!fence_all_threads()) return {};
  const auto* const running = reinterpret_cast<const ext::RunContext*>(peek(&its_local.run_context));
  if (running == nullptr || !fence_all_threads()) return {};
  const Peeking peeking;
  const std::uintptr_t address = peek(&running->work_);
  if (running->may_outlive_work_) return {address};
  const auto* const work = reinterpret_cast<const ext::Work*>(address);
  const void* const whole = dynamic_cast<const void*>(work);
  return {reinterpret_cast<std::uintptr_t>(whole), work->label().text()};
}

StallSample LoopProbe::sample_stall(ext::FunctionRef<bool()> stuck) {
  RunningWork work = running_work();
  if (!stuck()) return {};
  const StackSample stack = thread()->take_sample(stuck);
  return {work == running_work() ? std::move(work) : RunningWork(), stack};
}

void LoopProbe::pause_and_read(ext::FunctionRef<void(const StallSample*)> read) {
  if (!real_threads()) return read(nullptr);  // Its other loops are suspended.
  std::unique_lock lock(mutex_);
  const ext::AtExit resume([&] {
    if (!lock) lock.lock();
    pause_wanted_ = false;
    paused_.store(false, std::memory_order_relaxed);
    raise_flags();
    changed_.notify_all();
  });
  pause_wanted_ = true;
  raise_flags();
  if (await_pause(lock)) return read(nullptr);

  const auto stuck = [this] { return !paused_.load(std::memory_order_relaxed); };
  lock.unlock();
  const StallSample sample = sample_stall(stuck);
  lock.lock();
  read(stuck() ? &sample : nullptr);
}

void LoopProbe::add(std::shared_ptr<TraceRecorder> recorder) {
  const std::lock_guard lock(mutex_);
  recorders_.push_back(std::move(recorder));
  if (local.loop == &loop_ && local.run_context != nullptr)
    recorders_.back()->record(&local.run_context->work());
  raise_flags();
}

}  // namespace weft::detail
