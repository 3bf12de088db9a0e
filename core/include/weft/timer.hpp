#pragma once

#include <source_location>
#include <type_traits>
#include <utility>

#include <weft/detail/callback.hpp>
#include <weft/ext/alarm.hpp>
#include <weft/time.hpp>

namespace weft {

namespace detail {

class TimerState : public CountedActivity, ext::Alarm {
 public:
  explicit TimerState(std::source_location origin) noexcept : CountedActivity(origin), Alarm(&fire) {}

  /// Takes over the caller's reference, and returns it.
  ext::Ref<TimerState> start(Delay delay, bool repeats);
  void cancel() noexcept;
  void keep_runtime_alive(bool keep) noexcept;
  bool active() const noexcept { return !stopped(); }

  ext::Label label() const noexcept override { return label_as("timer"); }

 private:
  static void fire(ext::Alarm& self) noexcept;
  template <bool Keep>
  static void reference(Activity& self) noexcept;
  void withdraw() noexcept override;

  std::chrono::nanoseconds period_{0};  ///< Zero if it fires once.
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
  return Timer(state->start(delay, false));
}

/// As `set_timeout`, but every `period`, without drift. It never overlaps itself: beats that fall due while
/// it is late or running are dropped.
template <class F>
Timer set_interval(Delay period, F&& function,
                   std::source_location origin = std::source_location::current()) {
  auto* state = new detail::Calling<detail::TimerState, std::decay_t<F>>(std::forward<F>(function), origin);
  return Timer(state->start(period, true));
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
