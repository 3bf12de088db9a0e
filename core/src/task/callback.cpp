#include <weft/detail/callback.hpp>

#include <algorithm>
#include <memory>

#include <weft/timer.hpp>

namespace weft {

namespace detail {

void CountedActivity::finish() noexcept {
  if (!trivial()) {
    const Running running(*this);
    discard();
  }
  retire();
  release();
}

void Callback::start(ext::Queue queue, const char* operation) {
  std::unique_ptr<Callback> unless_enlisted(this);
  enlist(operation);
  ext::schedule(*unless_enlisted.release(), queue);
}

void Callback::call(ext::Runnable& self) noexcept {
  auto& callback = static_cast<Callback&>(self);
  if (!callback.stopped()) {
    const Running running(callback);
    callback.invoke_reporting();
    callback.discard();
  }
  callback.finish();
}

ext::Ref<TimerState> TimerState::start(Delay delay, bool repeats) {
  auto handle = ext::Ref<TimerState>::adopt(this);
  enlist(repeats ? "set_interval" : "set_timeout");
  retain();
  const Delay length = std::max<std::chrono::nanoseconds>(delay.length(), std::chrono::milliseconds(1));
  if (repeats) period_ = length.length();
  arm(length.from_now());
  return handle;
}

void TimerState::cancel() noexcept {
  if (stopped()) return;
  stop();
  visit([](Activity& self) noexcept { static_cast<TimerState&>(self).withdraw(); });
}

void TimerState::withdraw() noexcept {
  if (!disarm()) return;
  if (trivial()) return finish();
  // The function's destructor may wait, and the caller must not.
  set_referenced(true);
  arm(TimePoint{});
}

void TimerState::keep_runtime_alive(bool keep) noexcept {
  visit(keep ? &reference<true> : &reference<false>);
}

template <bool Keep>
void TimerState::reference(Activity& self) noexcept {
  auto& timer = static_cast<TimerState&>(self);
  if (!timer.stopped()) timer.set_referenced(Keep);
}

void TimerState::fire(ext::Alarm& self) noexcept {
  auto& timer = static_cast<TimerState&>(self);
  if (!timer.stopped()) {
    if (timer.period_.count() == 0) timer.stop();
    const Running running(timer);
    timer.invoke_reporting();
  }
  if (timer.stopped()) return timer.finish();
  const auto missed = (now() - timer.deadline()) / timer.period_;
  timer.arm(Delay(timer.period_ * (missed + 1)).after(timer.deadline()));
}

}  // namespace detail

KeepAlive::KeepAlive() {
  ext::require_loop("KeepAlive");
  timer_ = set_timeout(std::chrono::nanoseconds::max(), [] {});
}

}  // namespace weft
