#include <weft/ext/owner.hpp>

#include <cassert>

#include <weft/detail/activity.hpp>
#include <weft/ext/known_wait.hpp>
#include <weft/ext/pool.hpp>
#include <weft/waiter.hpp>

namespace weft::ext {

struct Owner::Children : Pooled {
  struct CancelWait final : KnownWait {
    explicit CancelWait(Children& its_children) noexcept : children(its_children) {}
    void find_parties(Parties& parties) noexcept override {
      parties.remedy = Parties::Remedy::none;
      const SpinGuard guard(children.lock);
      for (const detail::Activity& child : children.cancelled) parties.add(child);
    }
    Children& children;
  };

  List<detail::Activity, Owner> active;
  List<detail::Activity, Owner> cancelled;  ///< While there is a `canceller`, it changes under `lock`.
  Waiter* canceller = nullptr;
  bool cancelling = false;
  SpinLock lock;
};

void Owner::each_child(FunctionRef<void(const detail::Activity&)> visit) const {
  if (children_ == nullptr) return;
  for (const detail::Activity& child : children_->active) visit(child);
  for (const detail::Activity& child : children_->cancelled) visit(child);
}

void Owner::add(detail::Activity& child) {
  if (children_ == nullptr) children_ = new Children;
  assert(children_->active.empty() || &children_->active.front().loop() == current_loop());
  children_->active.push_back(child);
}

void Owner::remove(detail::Activity& child) noexcept {
  if (children_->canceller != nullptr) [[unlikely]] {
    const SpinGuard guard(children_->lock);
    child.Link<Owner>::unlink();
  } else {
    child.Link<Owner>::unlink();
  }
  if (!children_->cancelled.empty()) return;
  if (children_->canceller != nullptr) std::exchange(children_->canceller, nullptr)->wake();
  forget_children();
}

void Owner::forget_children() noexcept {
  if (children_->cancelling || !children_->active.empty()) return;
  delete std::exchange(children_, nullptr);
  on_children_ended();
}

void Owner::cancel_children() noexcept {
  if (children_ == nullptr) return;
  children_->cancelling = true;
  // Aborting runs no users' code, so no child is added meanwhile.
  while (detail::Activity* child = children_->active.pop_front()) {
    children_->cancelled.push_back(*child);
    child->abort();
  }
  if (!children_->cancelled.empty()) {
    Waiter waiter({"its cancelled tasks to end"});
    children_->canceller = &waiter;
    Children::CancelWait(*children_).park_shielded(waiter);
  }
  children_->cancelling = false;
  forget_children();
}

}  // namespace weft::ext
