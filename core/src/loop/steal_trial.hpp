// Whether stealing pays.
//
// A message between two cores costs several cache misses, which is more than a handler that does little. Such
// actors are faster on one loop than on two, and independent ones are twice as fast on two. Nothing tells
// them apart beforehand, and the cost of a miss depends on the machine, so the loops measure.
//
// A thief counts the operations of itself and its victim together. If they are so many, and cross so often,
// that one loop might do better, it gives the work back and *closes* the victim to thieves. The victim stays
// closed for as long as it does more alone than the two did together, up to a limit. If it does less, it
// opens, and thieves leave the question alone for a while. The monitor opens a loop that is stuck.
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
  std::chrono::nanoseconds verdict(bool alone_is_faster) noexcept;

  std::atomic<double> rate_to_beat_{0};
  std::atomic<TimePoint> pays_until_{};

  // Its loop only.
  int windows_ = 0;  ///< How many have begun since it was closed.
  Progress window_;
  TimePoint closed_until_;
  double last_rate_ = 0;  ///< In the last window.
  bool alone_was_faster_ = false;
  std::chrono::nanoseconds last_verdict_{};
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
