// Whether stealing pays.
//
// A message between two cores costs several cache misses, which is more than a handler that does little. Such
// actors are faster on one loop than on two, and independent ones are twice as fast on two. Nothing tells
// them apart beforehand, and the cost of a miss depends on the machine, so the loops measure.
//
// A thief counts its own operations and its victim's together. If the operations are so cheap, and their
// locks change loop so often, that one loop might do better, a *trial* begins: the thief gives the work back
// and *closes* the victim's gate to thieves. The gate stays closed for as long as the victim does more alone
// than the two did together, up to a time limit. If the victim does less, it opens the gate, and no new trial
// begins for a while. The monitor opens the gate of a loop that is stuck.
#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <optional>

#include <weft/time.hpp>

namespace weft::detail {

/// Counts at one moment.
struct Progress {
  TimePoint time;
  std::int64_t operations = 0;
  std::int64_t crossings = 0;  ///< Entries into a lock that another loop had last.
};

/// The victim's side.
class StealGate {
 public:
  // Any thread. All are hints, so every access is relaxed.

  bool is_open() const noexcept { return rate_to_beat_.load(std::memory_order_relaxed) == 0; }
  void open() noexcept { rate_to_beat_.store(0, std::memory_order_relaxed); }
  /// `rate` is in operations a nanosecond.
  void close(double rate) noexcept { rate_to_beat_.store(rate, std::memory_order_relaxed); }
  bool stealing_pays(TimePoint time) const noexcept {
    return time < pays_until_.load(std::memory_order_relaxed);
  }

  /// Its loop calls this at each slice.
  void review(const Progress& progress) noexcept;

 private:
  std::chrono::nanoseconds next_interval(bool alone_is_faster) noexcept;

  std::atomic<double> rate_to_beat_{0};
  std::atomic<TimePoint> pays_until_{};

  // Its loop only.
  int windows_ = 0;  ///< How many have begun since it was closed.
  Progress window_;
  TimePoint closed_until_;
  double last_rate_ = 0;  ///< In the last window.
  bool alone_was_faster_ = false;
  std::chrono::nanoseconds last_interval_{};
};

/// The thief's side. Only its loop may use it.
class StealTrial {
 public:
  /// `progress` has the operations of both loops, as it has for `review`.
  void begin(const Progress& progress) noexcept;
  void count_steal() noexcept { ++steals_; }

  bool review_due(TimePoint time) const noexcept;

  /// The rate of the two loops, if one alone might beat it.
  std::optional<double> review(const Progress& progress) noexcept;

 private:
  Progress window_;
  bool warm_ = false;  ///< The first window is spent on filling the thief's cache.
  int steals_ = 0;
};

}  // namespace weft::detail
