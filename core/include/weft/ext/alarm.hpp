#pragma once

#include <weft/ext/list.hpp>
#include <weft/time.hpp>

namespace weft::detail {
class TimerWheel;
}

namespace weft::ext {

/// The timer under all others: intrusive, O(1) to arm and disarm, never early, and precise to 50 us. Its
/// function runs in the timers phase, under the rules of a `Runnable`. While armed it belongs to the loop
/// that armed it, and only that loop may touch it.
class Alarm : public Link<Alarm> {
 public:
  using Function = void (*)(Alarm&) noexcept;

  explicit Alarm(Function function) noexcept : function_(function) {}
  ~Alarm() { disarm(); }

  /// Replaces any earlier deadline. Equal deadlines fire in the order in which they were armed.
  void arm(TimePoint deadline) noexcept;

  /// False if it was not armed.
  bool disarm() noexcept { return linked() && remove(); }

  bool armed() const noexcept { return linked(); }
  TimePoint deadline() const noexcept { return deadline_; }

  /// Whether being armed keeps the runtime alive, as it does by default.
  void set_referenced(bool referenced) noexcept;

 private:
  friend class Loop;
  friend class detail::TimerWheel;

  bool remove() noexcept;

  Function function_;
  TimePoint deadline_;
  bool referenced_ = true;
};

}  // namespace weft::ext
