// How long a loop dispatches work before it checks its timers and I/O. A task phase is usually one slice.
//
// Each dispatch, message and waiting call is one *operation*, and spends one unit of `Local::budget`. When
// the budget is gone the loop reads the clock, and either renews the budget or ends the slice. The *stride*,
// the number of operations between two readings, follows their cost: it is cut at once when they are slow,
// and grows a little with each slice. If slow ones come all of a sudden, the monitor forces a reading.
//
// A slice runs either normal or background work. Background work gets one when there is nothing else to do,
// or when its last was long enough ago.
#pragma once

#include <array>
#include <chrono>
#include <cstdint>

#include <weft/detail/tuning.hpp>
#include <weft/ext/loop.hpp>
#include <weft/ext/relaxed.hpp>
#include <weft/time.hpp>

namespace weft::detail {

/// One for each loop, which alone may use it, except where noted.
class Slice {
 public:
  /// Begins a slice for the work that there is, of which there must be some.
  Priority begin(TimePoint present, bool has_normal, bool has_background) noexcept;
  /// Begins one that has no work, and reads no clock for it.
  void skip() noexcept;
  void end() noexcept;

  /// Spends one operation for a dispatch. False if the slice is over.
  bool continues() noexcept {
    if (--local.budget >= local.budget_floor.load(std::memory_order_relaxed) + renew_below_) [[likely]]
      return true;
    return renew_for_dispatch();
  }

  /// For running code whose budget is gone. False if the slice is over. Otherwise the next reading is due
  /// after one stride and `reserve` more operations.
  bool renew(int reserve) noexcept;

  /// Takes the budget's reserve from code that has just yielded. The reserve saves a stack, which that code
  /// has already.
  void drop_reserve() noexcept;

  /// Whether the last slice ended because its time was up.
  bool expired() const noexcept { return expired_; }

  /// Whether the task phase goes on with another slice. After background work, only other work prolongs it.
  bool another_follows(bool has_normal) const noexcept {
    return expired_ && last_reading_ < phase_end_ && (has_normal || priority_ == Priority::normal);
  }

  /// Whether an operation takes longer than handing it to another loop would.
  bool operations_are_slow() const noexcept { return strides_[0] <= tuning::slow_stride; }

  /// All that the loop has done before this slice. Any thread.
  std::int64_t operations() const noexcept { return operations_; }

 private:
  [[gnu::cold]] Priority begin_simulated(bool has_normal, bool has_background) noexcept;
  bool renew_for_dispatch() noexcept;
  void grant(int budget) noexcept;
  void lengthen_stride() noexcept;
  int& stride() noexcept { return strides_[static_cast<std::size_t>(priority_)]; }

  int renew_below_ = tuning::budget_reserve;  ///< In a simulation, above any budget.
  int granted_ = 0;
  std::int64_t spent_ = 0;  ///< In this slice, before the last grant.
  std::array<int, 2> strides_{tuning::budget_reserve, 1};
  Priority priority_ = Priority::normal;
  bool expired_ = false;
  bool stride_is_short_ = false;  ///< At the last reading.
  TimePoint began_;
  TimePoint last_reading_;
  TimePoint deadline_;
  TimePoint phase_end_;
  TimePoint background_due_;
  ext::Relaxed<std::int64_t> operations_;
};

}  // namespace weft::detail
