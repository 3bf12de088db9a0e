#include <weft/ext/owner.hpp>

#include <cassert>

#include <weft/detail/activity.hpp>
#include <weft/ext/known_wait.hpp>
#include <weft/ext/pool.hpp>
#include <weft/waiter.hpp>

namespace weft::ext {

struct Owner::Children : Pooled {
  struct Sweep final : KnownWait {
    explicit Sweep(Children& its_children) noexcept : children(its_children) {}
    void find_parties(Parties& parties) noexcept override {
      parties.remedy = Parties::Remedy::none;
      const SpinGuard guard(children.lock);
      for (const detail::Activity& child : children.dying) parties.add(child);
    }
    Children& children;
  };

  List<detail::Activity, Owner> living;
  List<detail::Activity, Owner> dying;  ///< While there is a `sweeper`, it changes under `lock`.
  Waiter* sweeper = nullptr;
  bool sweeping = false;
  SpinLock lock;
};

void Owner::each_child(FunctionRef<void(const detail::Activity&)> visit) const {
  if (children_ == nullptr) return;
  for (const detail::Activity& child : children_->living) visit(child);
  for (const detail::Activity& child : children_->dying) visit(child);
}

void Owner::add(detail::Activity& child) {
  if (children_ == nullptr) children_ = new Children;
  assert(children_->living.empty() || &children_->living.front().loop() == current_loop());
  children_->living.push_back(child);
}

void Owner::remove(detail::Activity& child) noexcept {
  if (children_->sweeper != nullptr) [[unlikely]] {
    const SpinGuard guard(children_->lock);
    child.Link<Owner>::unlink();
  } else {
    child.Link<Owner>::unlink();
  }
  if (!children_->dying.empty()) return;
  if (children_->sweeper != nullptr) std::exchange(children_->sweeper, nullptr)->wake();
  forget_children();
}

void Owner::forget_children() noexcept {
  if (children_->sweeping || !children_->living.empty()) return;
  delete std::exchange(children_, nullptr);
  on_children_ended();
}

void Owner::cancel_children() noexcept {
  if (children_ == nullptr) return;
  children_->sweeping = true;
  // Aborting runs no users' code, so no child is added meanwhile.
  while (detail::Activity* child = children_->living.pop_front()) {
    children_->dying.push_back(*child);
    child->abort();
  }
  if (!children_->dying.empty()) {
    Waiter waiter({"its cancelled tasks to end"});
    children_->sweeper = &waiter;
    Children::Sweep(*children_).park_shielded(waiter);
  }
  children_->sweeping = false;
  forget_children();
}

}  // namespace weft::ext
