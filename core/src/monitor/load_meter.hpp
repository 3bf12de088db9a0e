#pragma once

#include <chrono>
#include <cstdint>
#include <mutex>
#include <optional>
#include <vector>

#include <weft/ext/load.hpp>
#include <weft/time.hpp>

namespace weft::detail {

class LoopProbe;

/// Computes each loop's `ext::Load` from its probe, and tells the observers. The loops do no work for it.
class LoadMeter {
 public:
  /// Before the monitor's thread starts, in the order of the loops.
  void add_loop(const LoopProbe& probe);

  // Any thread.
  void add(ext::LoadObserver& observer);
  void remove(ext::LoadObserver& observer) noexcept;

  // The monitor's thread.

  void sample() noexcept;

  /// Every loop has slept for a while, and no sample follows until one wakes.
  void reset() noexcept;

 private:
  /// What the last sample saw of one loop.
  struct Reading {
    const LoopProbe* probe;
    std::chrono::nanoseconds busy_time{};
    std::uint32_t progress = 0;
    TimePoint turn_seen = never;                         ///< When its present turn was first seen.
    std::optional<std::chrono::nanoseconds> cpu_time{};  ///< When that turn was first found to be long.
  };

  static bool is_stalled(Reading& reading, TimePoint present) noexcept;
  void publish(float weight) noexcept;

  // The monitor's thread.
  std::vector<Reading> readings_;
  std::vector<ext::Load> loads_;
  TimePoint sampled_ = now();

  std::mutex mutex_;  ///< Guards the list, and is held during each call.
  ext::List<ext::LoadObserver, ext::LoadObserver> observers_;
};

}  // namespace weft::detail
