#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <list>

#include <weft/time.hpp>

namespace weft::actor_detail {

/// The times of recent restarts, on a clock that can be stopped for a backoff. Otherwise a child that always
/// fails would stay under any limit once its pauses had grown long enough.
class RestartHistory {
 public:
  /// Notes a restart, and returns how many there have been `within` the period.
  std::size_t add(Delay within) {
    const TimePoint time = std::max(now(), stopped_until_) - stopped_for_;
    while (!times_.empty() && within.after(times_.front()) < time) times_.pop_front();
    times_.push_back(time);
    return times_.size();
  }

  void clear() noexcept { times_.clear(); }

  void stop_clock(Delay pause) noexcept {
    const TimePoint present = now();
    const TimePoint from = std::max(present, stopped_until_);
    stopped_until_ = std::max(from, pause.after(present));
    stopped_for_ += stopped_until_ - from;
  }

 private:
  std::list<TimePoint> times_;  ///< Each child has one, and an empty deque would take half a kilobyte.
  TimePoint stopped_until_;
  std::chrono::nanoseconds stopped_for_{0};
};

}  // namespace weft::actor_detail
