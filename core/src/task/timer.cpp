#include <weft/timer.hpp>

#include <algorithm>
#include <memory>

namespace weft {

namespace detail {

namespace {
Delay at_least_a_millisecond(Delay delay) noexcept {
  return std::max<std::chrono::nanoseconds>(delay.length(), std::chrono::milliseconds(1));
}
}  // namespace

IntervalState::IntervalState(Delay period, std::source_location origin) noexcept
    : TimerState(origin), period_(at_least_a_millisecond(period).length()) {}

ext::Ref<TimerState> TimerState::start(Delay delay, const char* operation) {
  std::unique_ptr<TimerState> unless_bound(this);
  bind_to_caller(operation);
  arm(at_least_a_millisecond(delay).from_now());
  return ext::Ref<TimerState>::adopt(unless_bound.release());
}

void TimerState::cancel() noexcept {
  if (stopped()) return;
  stop();
  signal_loop();
}

void TimerState::keep_runtime_alive(bool keep) noexcept {
  keeps_alive_.store(keep, std::memory_order_relaxed);
  signal_loop();
}

void TimerState::apply_requests() noexcept {
  if (stopped()) return withdraw();
  set_referenced(keeps_alive_.load(std::memory_order_relaxed));
}

void TimerState::withdraw() noexcept {
  if (!disarm()) return;
  if (trivial()) return finish();
  // The function's destructor may wait, and the caller must not.
  set_referenced(true);
  arm(TimePoint{});
}

void TimerState::fire(ext::Alarm& self) noexcept {
  auto& timer = static_cast<TimerState&>(self);
  const std::chrono::nanoseconds period = timer.period();
  if (!timer.stopped()) {
    if (period.count() == 0) timer.stop();
    const Running running(timer);
    timer.invoke_reporting();
  }
  if (timer.stopped()) return timer.finish();
  const auto missed = (now() - timer.deadline()) / period;
  timer.arm(Delay(period * (missed + 1)).after(timer.deadline()));
}

}  // namespace detail

KeepAlive::KeepAlive() {
  ext::require_loop("KeepAlive");
  timer_ = set_timeout(std::chrono::nanoseconds::max(), [] {});
}

}  // namespace weft
