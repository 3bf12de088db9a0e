#include <weft/detail/activity.hpp>

#include <cassert>
#include <memory>

#include <weft/errors.hpp>
#include <weft/ext/pool.hpp>

#include "loop/loop.hpp"

namespace weft::detail {

/// It holds no reference, so it never makes a task's result outlive the task's handle.
struct Activity::Visit final : ext::Runnable, ext::Pooled {
  explicit Visit(Activity& visited) noexcept : Runnable(&arrive), activity(&visited) {}

  static void arrive(Runnable& self) noexcept {
    Activity* const activity = std::unique_ptr<Visit>(static_cast<Visit*>(&self))->activity;
    if (activity == nullptr) return;
    {
      // It also acquires the requests of those who found this visit on its way.
      const ext::SpinGuard guard(activity->lock_);
      activity->visit_ = nullptr;
    }
    activity->attend();
  }

  Activity* activity;  ///< Null once that has retired. Its loop only.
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

void Activity::enlist(const char* operation) {
  ext::Loop& loop = local.loop != nullptr ? *local.loop : ext::require_loop(operation);
  tie(loop, local.run_context != nullptr ? local.run_context->owner() : nullptr);
}

void Activity::enlist_as_guest() {
  // A thread that stopped it and found no loop to visit has released this lock, so the stop is seen.
  const ext::SpinGuard guard(lock_);
  tie(*local.loop, nullptr);
}

void Activity::tie(ext::Loop& loop, ext::Owner* owner) {
  (owner != nullptr ? *owner : loop).add(*this);
  owner_ = owner;
  loop_.store(&loop, std::memory_order_relaxed);
}

void Activity::retire() noexcept {
  assert(&loop() == local.loop);
  context_ = {};
  ext::Owner& owner = owner_ != nullptr ? *owner_ : loop();
  {
    const ext::SpinGuard guard(lock_);
    loop_.store(nullptr, std::memory_order_relaxed);
    if (visit_ != nullptr) visit_->activity = nullptr;
  }
  owner.remove(*this);
}

void Activity::visit() noexcept {
  if (local.loop != nullptr && loop_.load(std::memory_order_relaxed) == local.loop) return attend();
  const ext::SpinGuard guard(lock_);
  ext::Loop* const loop = loop_.load(std::memory_order_relaxed);
  if (loop == nullptr || visit_ != nullptr) return;
  visit_ = new Visit(*this);
  loop->inbox().post(*visit_);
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
