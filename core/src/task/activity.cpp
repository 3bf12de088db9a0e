#include <weft/detail/activity.hpp>

#include <cassert>

#include <weft/errors.hpp>
#include <weft/ext/post.hpp>

#include "loop/loop.hpp"

namespace weft::detail {

/// A posted function. It holds no reference, so it never makes a task's result outlive the task's handle.
struct Activity::Signal {
  void operator()() const noexcept {
    if (activity == nullptr) return;
    {
      // The lock also acquires the requests of those who found this signal on its way.
      const ext::SpinGuard guard(activity->lock_);
      activity->signal_ = nullptr;
    }
    activity->apply_requests();
  }

  Activity* activity;  ///< Null once the activity is unbound. Its loop only.
};

void Activity::abort() noexcept {
  assert(&loop() == local.loop);
  stop();
  if (run_context_ != nullptr) {
    run_context_->cancel();
  } else {
    withdraw();
  }
}

void Activity::bind_to_caller(const char* operation) {
  ext::Loop& loop = local.loop != nullptr ? *local.loop : ext::require_loop(operation);
  bind(loop, local.run_context != nullptr ? local.run_context->owner() : nullptr);
}

void Activity::bind_to_loop() {
  // A thread that stopped it and found no loop to visit has released this lock, so the stop is seen.
  const ext::SpinGuard guard(lock_);
  bind(*local.loop, nullptr);
}

void Activity::bind(ext::Loop& loop, ext::Owner* owner) {
  (owner != nullptr ? *owner : loop).add(*this);
  owner_ = owner;
  loop_.store(&loop, std::memory_order_relaxed);
}

void Activity::unbind() noexcept {
  assert(&loop() == local.loop);
  context_ = {};
  ext::Owner& owner = owner_ != nullptr ? *owner_ : loop();
  {
    const ext::SpinGuard guard(lock_);
    loop_.store(nullptr, std::memory_order_relaxed);
    if (signal_ != nullptr) signal_->activity = nullptr;
  }
  owner.remove(*this);
}

void Activity::signal_loop() noexcept {
  if (local.loop != nullptr && loop_.load(std::memory_order_relaxed) == local.loop) return apply_requests();
  const ext::SpinGuard guard(lock_);
  ext::Loop* const loop = loop_.load(std::memory_order_relaxed);
  if (loop == nullptr || signal_ != nullptr) return;
  auto& posted = *new ext::PostedFunction(Signal{this});
  signal_ = &posted.function;
  ext::post(*loop, posted);
}

void Activity::invoke_reporting() noexcept {
  try {
    invoke();
  } catch (const Cancelled&) {  // NOLINT(bugprone-empty-catch): it was asked to end
  } catch (...) {
    report_error(label().text(), std::current_exception());
  }
}

bool Activity::is_caller() const noexcept {
  return local.run_context != nullptr && &local.run_context->work() == this;
}

}  // namespace weft::detail
