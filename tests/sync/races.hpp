// Scenarios in which wakes, timeouts and cancellations race. Each is written once, and runs both under the
// simulator and on real threads.
#pragma once

#include <atomic>
#include <cstdint>
#include <utility>
#include <vector>

#include <weft/cancel.hpp>
#include <weft/runtime.hpp>
#include <weft/task.hpp>

#include "support/harness.hpp"

namespace weft::test {

enum class Stage : std::uint8_t { simulator, threads };

class Race : public ::testing::TestWithParam<Stage> {
 protected:
  /// Runs `scenario` for many seeds, or once on two real loops.
  static void play(ext::FunctionRef<void()> scenario);

  /// How often a scenario should repeat itself: `few` times for each seed, and far more on threads.
  static int rounds(int few);

  /// A number under `bound`.
  static int draw(int bound);

  /// Does nothing, yields or sleeps a little. It ignores cancellation.
  static void dawdle();

  /// Calls `operation` under a short time limit, or in a task that is soon cancelled. True if it returned.
  static bool hurry(ext::FunctionRef<void()> operation);

  /// Sometimes `hurry`, and sometimes a plain call, which hangs if a wake is lost.
  static bool attempt(ext::FunctionRef<void()> operation);

  /// Repeats `attempt` until it succeeds.
  static void persist(ext::FunctionRef<void()> operation) {
    while (!attempt(operation)) dawdle();
  }

  /// Calls `work(0)` to `work(count - 1)` at once, on all loops and on threads that are no loop, and waits.
  static void together(int count, ext::FunctionRef<void(int)> work);
};

/// Counts how often each `Parcel` is delivered and destroyed.
class Ledger {
 public:
  explicit Ledger(int parcels) : delivered_(parcels), destroyed_(parcels) {}

  int delivered(int id) const { return delivered_[id]; }
  int destroyed(int id) const { return destroyed_[id]; }

 private:
  friend class Parcel;

  std::vector<std::atomic<int>> delivered_;
  std::vector<std::atomic<int>> destroyed_;
};

class Parcel {
 public:
  Parcel(Ledger& ledger, int id) : ledger_(&ledger), id_(id) {}
  Parcel(Parcel&& other) noexcept : ledger_(std::exchange(other.ledger_, nullptr)), id_(other.id_) {}
  ~Parcel() {
    if (ledger_ != nullptr) ledger_->destroyed_[id_].fetch_add(1, std::memory_order_relaxed);
  }

  bool intact() const { return ledger_ != nullptr; }

  int deliver() const {
    ledger_->delivered_[id_].fetch_add(1, std::memory_order_relaxed);
    return id_;
  }

 private:
  Ledger* ledger_;
  int id_;
};

/// Counts who is inside a section. It is relaxed, so that it hides no missing ordering from ThreadSanitizer.
class Gauge {
 public:
  /// The level with `amount` added.
  int enter(int amount = 1) { return level_.fetch_add(amount, std::memory_order_relaxed) + amount; }
  int leave(int amount = 1) { return enter(-amount); }
  int level() const { return level_.load(std::memory_order_relaxed); }

 private:
  std::atomic<int> level_{0};
};

/// Spawns `function`, and lets it run until it waits.
template <class F>
auto started(F function) {
  auto task = spawn(std::move(function));
  yield();
  return task;
}

/// Lets everything run that can, in virtual time.
inline void settle() { sleep_for(1ms); }

/// Whether `operation` throws `Cancelled` in a caller that is cancelled beforehand.
bool heeds_cancellation(ext::FunctionRef<void()> operation);

}  // namespace weft::test
