// How other threads inspect a loop.
//
// The loop counts nothing for each piece of work. It reads one flag in each turn, and another,
// `Local::inspected`, when work starts, resumes or ends. An *inspector* thread sets those flags, and a loop
// that finds one set takes the probe's mutex. Between two turns, the loop then measures its lag, or pauses
// for a dump. When work starts or resumes, it adds a span to a trace. When work ends, it only waits for the
// mutex, so that an inspector who holds it can read that work's label.
//
// A loop that is stuck never pauses, so the inspector reads its parked fibers while it runs. The mutex makes
// that safe: the list of fibers changes only under it, and a fiber that is resumed waits for it before
// leaving any frame. Such a fiber clears `Fiber::parked` and then reads the flag, which the inspector has set
// long before it reads `parked`.
#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include <weft/ext/function_ref.hpp>
#include <weft/ext/loop.hpp>
#include <weft/time.hpp>

#include "sample/thread_sampler.hpp"

namespace weft {
struct LoopStats;
namespace ext {
class Work;
}
}  // namespace weft

namespace weft::detail {

class TraceRecorder;

/// Which work a loop is running.
struct RunningWork {
  bool operator==(const RunningWork&) const = default;

  std::uintptr_t id = 0;  ///< As in `TaskInfo`. Zero if none is known.
  std::string name{};     ///< Empty for work that only a service can name. See `Service::name_of`.
};

/// What holds a loop that is stuck.
struct StallSample {
  RunningWork work;  ///< Empty unless the same work ran before and after the stack was sampled.
  StackSample stack;
};

class LoopProbe {
 public:
  explicit LoopProbe(ext::Loop& loop) noexcept;
  ~LoopProbe();

  // For the loop's thread.

  void begin() noexcept;
  void between_turns() noexcept {
    if (has_request_.load(std::memory_order_relaxed)) [[unlikely]]
      answer();
  }
  void fall_asleep() noexcept;
  /// After `Inbox::end_sleep`.
  void end_sleep() noexcept;
  void work_begins(const ext::Work* work) noexcept;
  void count_steal() noexcept { steals_.fetch_add(1, std::memory_order_relaxed); }

  /// Hold it to add a fiber to the loop's list, or to take one off or destroy it.
  std::mutex& mutex() noexcept { return mutex_; }
  void count_stacks(std::ptrdiff_t change) noexcept { stacks_ += change; }

  /// The time, as of the monitor's last sample or the loop's last wake-up.
  TimePoint recently() const noexcept { return recently_.load(std::memory_order_relaxed); }

  // For any other thread, while the loop runs.

  bool awake() const noexcept { return busy_.load(std::memory_order_relaxed) % 2 != 0; }
  /// How long it has been awake in all.
  std::chrono::nanoseconds busy_time() const noexcept;
  /// It changes with each turn, and while an inspector keeps the loop paused.
  std::uint32_t progress() const noexcept;
  /// Null until the loop has begun, and in a simulation.
  const ThreadSampler* thread() const noexcept { return thread_.load(std::memory_order_acquire); }

  /// Updates `recently`, and asks the loop to measure how long it takes to begin a new turn.
  void tick(TimePoint present) noexcept;
  void count_stall() noexcept { stalls_.fetch_add(1, std::memory_order_relaxed); }
  LoopStats stats();

  /// Pauses the loop between two turns, and calls `read` with null. If the loop is stuck, `read` gets a
  /// sample of what holds it, and may read only the parked fibers. One caller at a time.
  void pause_and_read(ext::FunctionRef<void(const StallSample*)> read);

  /// Takes some milliseconds, and gives up once `stuck()` is false. Not in a simulation.
  StallSample sample_stall(ext::FunctionRef<bool()> stuck);

  /// The loop tells `recorder` what it runs, until that has stopped.
  void add(std::shared_ptr<TraceRecorder> recorder);

 private:
  void answer() noexcept;
  RunningWork running_work();
  void count_queues() noexcept;
  bool await_pause(std::unique_lock<std::mutex>& lock);
  // Under `mutex_`.
  TimePoint lag_counts_from() const noexcept;
  void raise_flags() noexcept;
  void record(const ext::Work* work) noexcept;

  // These atomics publish nothing, so they are relaxed, except where noted.
  std::atomic<TimePoint> recently_{};
  std::atomic<bool> has_request_{false};  ///< Written under `mutex_`.
  ext::Loop& loop_;
  std::atomic<TimePoint> woke_{};
  /// Asleep: twice the nanoseconds that it has been busy. Awake: the same less twice `woke_`, plus one.
  std::atomic<std::int64_t> busy_{0};
  std::atomic<std::size_t> idle_stacks_{0};
  std::atomic<std::size_t> ready_{0};
  std::atomic<std::uint64_t> steals_{0};
  std::atomic<std::uint64_t> stalls_{0};
  std::atomic<std::uint32_t> paused_ticks_{0};
  std::atomic<bool> paused_{false};                    ///< Written under `mutex_`.
  std::atomic<const ThreadSampler*> thread_{nullptr};  ///< Owned. Release in `begin`, acquire in `thread`.

  std::mutex mutex_;  ///< Guards the rest.
  std::condition_variable changed_;
  std::size_t stacks_ = 0;
  bool pause_wanted_ = false;
  TimePoint lag_asked_at_ = never;
  std::chrono::nanoseconds lag_{};
  std::vector<std::shared_ptr<TraceRecorder>> recorders_;
};

}  // namespace weft::detail
