#include <weft/detail/activity.hpp>

#include <weft/errors.hpp>
#include <weft/ext/pool.hpp>
#include <weft/ext/ref.hpp>
#include <weft/waiter.hpp>

#include "loop/loop.hpp"

namespace weft {

namespace detail {

struct Activity::Visit final : ext::Runnable, ext::Pooled {
  using Action = void (*)(Activity&) noexcept;

  Visit(Activity& visited, Action its_action) noexcept
      : Runnable(&arrive), activity(ext::Ref<Activity>::share(&visited)), action(its_action) {}

  static void arrive(Runnable& self) noexcept {
    const std::unique_ptr<Visit> visit(static_cast<Visit*>(&self));
    if (visit->activity->loop_.load(std::memory_order_relaxed) != nullptr) visit->action(*visit->activity);
  }

  ext::Ref<Activity> activity;
  Action action;
};

void Activity::abort() noexcept {
  stop();
  if (strand_ != nullptr) {
    strand_->cancel();
  } else {
    withdraw();
  }
}

void Activity::enlist(const char* operation) {
  ext::Loop& loop = local.loop != nullptr ? *local.loop : ext::require_loop(operation);
  tie(loop, local.strand != nullptr ? local.strand->owner() : nullptr);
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
  ext::Owner& owner = owner_ != nullptr ? *owner_ : loop();
  {
    const ext::SpinGuard guard(lock_);
    loop_.store(nullptr, std::memory_order_relaxed);
  }
  owner.remove(*this);
  context_ = {};
}

void Activity::visit(void (*action)(Activity&) noexcept) noexcept {
  if (local.loop != nullptr && loop_.load(std::memory_order_relaxed) == local.loop) return action(*this);
  const ext::SpinGuard guard(lock_);
  if (ext::Loop* loop = loop_.load(std::memory_order_relaxed)) loop->inbox().post(*new Visit(*this, action));
}

void Activity::invoke_reporting() noexcept {
  try {
    invoke();
  } catch (const Cancelled&) {  // NOLINT(bugprone-empty-catch): it was asked to end
  } catch (...) {
    report_error(label().text(), std::current_exception());
  }
}

bool Activity::is_caller() const noexcept { return local.strand != nullptr && &local.strand->work() == this; }

}  // namespace detail

namespace ext {

struct Owner::Children : Pooled {
  List<detail::Activity, Owner> living;
  List<detail::Activity, Owner> dying;
  Waiter* sweeper = nullptr;
  bool sweeping = false;
};

void Owner::add(detail::Activity& child) {
  if (children_ == nullptr) children_ = new Children;
  children_->living.push_back(child);
}

void Owner::remove(detail::Activity& child) noexcept {
  child.Link<Owner>::unlink();
  if (!children_->dying.empty()) return;
  if (children_->sweeper != nullptr) std::exchange(children_->sweeper, nullptr)->wake();
  forget_children();
}

void Owner::forget_children() noexcept {
  if (children_->sweeping || !children_->living.empty()) return;
  delete std::exchange(children_, nullptr);
  childless();
}

void Owner::sweep() noexcept {
  if (children_ == nullptr) return;
  children_->sweeping = true;
  // Aborting runs no users' code, so no child is added meanwhile.
  while (detail::Activity* child = children_->living.pop_front()) {
    children_->dying.push_back(*child);
    child->abort();
  }
  if (!children_->dying.empty()) {
    Waiter waiter;
    children_->sweeper = &waiter;
    waiter.park_shielded();
  }
  children_->sweeping = false;
  forget_children();
}

}  // namespace ext
}  // namespace weft
