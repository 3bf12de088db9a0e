// A loop's side of being inspected.
//
// The loop counts nothing for each message. It looks at one flag in each turn, and at another,
// `Local::watched`, when work starts or is resumed. Whoever wants something of it raises them, and it then
// takes the *gate*, a mutex. Between two turns it answers a probe there, or stands still for a visitor.
//
// A loop that is stuck comes to no such point, so its visitor reads its parked fibers while it runs. That is
// safe under the gate: the list of fibers changes only there, and a fiber that is resumed stops there before
// it has left a frame. It clears `Fiber::parked` and then looks at the flag, which the visitor raised long
// before it reads `parked`.
#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <memory>
#include <mutex>
#include <vector>

#include <weft/ext/function_ref.hpp>
#include <weft/ext/loop.hpp>
#include <weft/time.hpp>

namespace weft {
struct LoopStats;
namespace ext {
class Work;
}
}  // namespace weft

namespace weft::detail {

class Observed;
class Recorder;
struct Sighting;
class Watchdog;

class Pulse {
 public:
  explicit Pulse(ext::Loop& loop) noexcept;
  ~Pulse();

  /// Before the loop runs.
  void report_to(Watchdog& watchdog) noexcept { watchdog_ = &watchdog; }

  /// Null in a simulation. Any thread.
  Watchdog* watchdog() const noexcept { return watchdog_; }

  // For the loop's thread.

  void begin() noexcept;
  void between_turns() noexcept {
    if (called_.load(std::memory_order_relaxed)) [[unlikely]]
      answer();
  }
  void fall_asleep() noexcept;
  /// After `Inbox::wake_up`.
  void wake_up() noexcept;
  void work_begins(const ext::Work* work) noexcept;
  void count_steal() noexcept { steals_.fetch_add(1, std::memory_order_relaxed); }

  /// Hold it to add a fiber to the loop's list, or to take one off or destroy it.
  std::mutex& gate() noexcept { return gate_; }
  void count_stacks(std::ptrdiff_t change) noexcept { stacks_ += change; }

  /// The time, up to one tick of the watchdog ago.
  TimePoint recently() const noexcept { return recently_.load(std::memory_order_relaxed); }

  // For any other thread, while the loop runs.

  bool awake() const noexcept { return busy_.load(std::memory_order_relaxed) % 2 != 0; }
  /// How long it has been awake in all.
  std::chrono::nanoseconds busy_time() const noexcept;
  /// It changes with each turn, and while a visitor keeps the loop still.
  std::uint32_t progress() const noexcept;
  /// Null until the loop has begun, and in a simulation.
  const Observed* thread() const noexcept { return thread_.load(std::memory_order_acquire); }

  /// Tells the time, and asks the loop how long it takes to come round.
  void tick(TimePoint present) noexcept;
  void count_stall() noexcept { stalls_.fetch_add(1, std::memory_order_relaxed); }
  LoopStats stats();

  /// Calls `read` while the loop stands between two turns, with null; or else with what holds the loop, and
  /// then only parked fibers may be read. One visitor at a time.
  void visit(ext::FunctionRef<void(const Sighting*)> read);

  /// The loop tells `recorder` what it runs, until that has stopped.
  void add(std::shared_ptr<Recorder> recorder);

 private:
  void answer() noexcept;
  void count_queues() noexcept;
  bool await_pause(std::unique_lock<std::mutex>& lock);
  // Under `gate_`.
  TimePoint probe_counts_from() const noexcept;
  void raise_flags() noexcept;
  void record(const ext::Work* work) noexcept;

  // These atomics publish nothing, so they are relaxed, except where noted.
  std::atomic<TimePoint> recently_{};
  std::atomic<bool> called_{false};  ///< Written under `gate_`.
  ext::Loop& loop_;
  Watchdog* watchdog_ = nullptr;
  std::atomic<TimePoint> woke_{};
  /// Asleep: twice the nanoseconds that it has been busy. Awake: the same less twice `woke_`, plus one.
  std::atomic<std::int64_t> busy_{0};
  std::atomic<std::size_t> idle_stacks_{0};
  std::atomic<std::size_t> ready_{0};
  std::atomic<std::uint64_t> steals_{0};
  std::atomic<std::uint64_t> stalls_{0};
  std::atomic<std::uint32_t> paused_ticks_{0};
  std::atomic<bool> paused_{false};               ///< Written under `gate_`.
  std::atomic<const Observed*> thread_{nullptr};  ///< Owned. Release in `begin`, acquire in `thread`.

  std::mutex gate_;  ///< Guards the rest.
  std::condition_variable changed_;
  std::size_t stacks_ = 0;
  bool visited_ = false;
  TimePoint probed_ = never;
  std::chrono::nanoseconds lag_{};
  std::vector<std::shared_ptr<Recorder>> recorders_;
};

}  // namespace weft::detail
