#pragma once

#include <atomic>
#include <chrono>
#include <source_location>
#include <type_traits>
#include <utility>

#include <weft/detail/callback.hpp>
#include <weft/ext/alarm.hpp>
#include <weft/time.hpp>

namespace weft {

namespace detail {

/// A timeout. It has two references at first: the handle's and the loop's.
class TimerState : public CountedActivity, protected ext::Alarm {
 public:
  explicit TimerState(std::source_location origin) noexcept : CountedActivity(origin, 2), Alarm(&fire) {}

  /// Returns the handle's reference. If it throws, the timer is gone.
  ext::Ref<TimerState> start(Delay delay, const char* operation);
  void cancel() noexcept;
  void keep_runtime_alive(bool keep) noexcept;
  bool active() const noexcept { return !stopped(); }

  ext::Label label() const noexcept override { return label_as("timer"); }

 private:
  static void fire(ext::Alarm& self) noexcept;
  void apply_requests() noexcept final;
  void withdraw() noexcept final;

  /// Zero if it fires once.
  virtual std::chrono::nanoseconds period() const noexcept { return {}; }

  /// Any thread. A `signal_loop` follows each change and publishes it, so relaxed is enough.
  std::atomic<bool> keeps_alive_{true};
};

class IntervalState : public TimerState {
 public:
  IntervalState(Delay period, std::source_location origin) noexcept;

 private:
  std::chrono::nanoseconds period() const noexcept final { return period_; }

  const std::chrono::nanoseconds period_;
};

}  // namespace detail

/// A handle to a timeout or an interval. Dropping it cancels nothing. Any thread may use it, also after the
/// runtime has stopped, and nothing here waits.
class Timer {
 public:
  Timer() = default;
  explicit Timer(ext::Ref<detail::TimerState> state) noexcept : state_(std::move(state)) {}

  /// The callback will not be called again. A call that is under way is left to finish.
  void cancel() const noexcept {
    if (state_) state_->cancel();
  }

  /// The timer no longer keeps the runtime alive. It still fires for as long as something else does.
  void unref() const noexcept {
    if (state_) state_->keep_runtime_alive(false);
  }

  /// Undoes `unref`.
  void ref() const noexcept {
    if (state_) state_->keep_runtime_alive(true);
  }

  /// Whether the callback is still to be called.
  bool active() const noexcept { return state_ && state_->active(); }

 private:
  ext::Ref<detail::TimerState> state_;
};

/// Calls `function` on this loop after `delay`, which is at least 1 ms, as in Node. The callback may wait; an
/// exception from it goes to the error handler. Never waits. Loops only.
template <class F>
Timer set_timeout(Delay delay, F&& function, std::source_location origin = std::source_location::current()) {
  auto* state = new detail::Calling<detail::TimerState, std::decay_t<F>>(std::forward<F>(function), origin);
  return Timer(state->start(delay, "set_timeout"));
}

/// As `set_timeout`, but every `period`, without drift. It never overlaps itself: calls that fall due while
/// it is late or running are skipped.
template <class F>
Timer set_interval(Delay period, F&& function,
                   std::source_location origin = std::source_location::current()) {
  auto* state =
      new detail::Calling<detail::IntervalState, std::decay_t<F>>(std::forward<F>(function), period, origin);
  return Timer(state->start(period, "set_interval"));
}

/// Keeps the runtime alive until it is released or destroyed, for work that weft cannot see, such as a thread
/// that will settle a promise. Make it on a loop; any thread may then own it.
class [[nodiscard]] KeepAlive {
 public:
  KeepAlive();
  KeepAlive(KeepAlive&&) noexcept = default;
  KeepAlive& operator=(KeepAlive other) noexcept {
    std::swap(timer_, other.timer_);
    return *this;
  }
  ~KeepAlive() { release(); }

  void release() noexcept { timer_.cancel(); }

 private:
  Timer timer_;
};

}  // namespace weft
