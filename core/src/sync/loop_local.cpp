#include <weft/detail/loop_values.hpp>

#include <weft/cancel.hpp>
#include <weft/context.hpp>
#include <weft/detail/future_state.hpp>
#include <weft/detail/wait_queue.hpp>
#include <weft/ext/list.hpp>
#include <weft/ext/service.hpp>

namespace weft::detail {

using Tenant = LoopValues::Tenant;

/// The values on one runtime's loops, oldest first, with a reference to each. Any thread.
class Tenants final : public ext::Service {
 public:
  void add(Tenant& tenant) noexcept;
  void remove(Tenant& tenant) noexcept;
  bool stop(bool orderly) noexcept override;

 private:
  ext::Ref<Tenant> newest() noexcept;

  ext::SpinLock lock_;
  ext::List<Tenant, Tenant> list_;  ///< Under `lock_`.
};

/// One value's stay on its loop, as a future that settles when the value is gone. The runtime and the last
/// handle both end it: the first to claim it has it destroyed, and both wait. So neither the loop nor the
/// table can go too early.
class LoopValues::Tenant final : public FutureCore, public ext::Link<Tenant>, ext::Runnable, ext::Work {
 public:
  Tenant(LoopValues& table, ext::Loop& loop)
      : Runnable(&move_out), table_(table), loop_(loop), runtime_(ext::service<Tenants>(loop)) {}

  void move_in(Slot& slot) {
    slot_ = &slot;
    try {
      const ext::RunContext run_context(*this, nullptr);
      const Context none;
      const ContextGuard context(none);
      const NoWait no_wait;
      slot.value = table_.make();
    } catch (...) {
      vacate();
      throw;
    }
    retain();
    if (Tenant* former = std::exchange(slot.tenant, this)) former->release();
    runtime_.add(*this);
  }

  /// Any thread that holds a reference.
  void evict() noexcept {
    if (claim()) {
      retain();
      ext::post(loop_, *this);
    }
    // The caller may be the value's own destructor.
    const ext::RunContext* caller = ext::RunContext::current();
    if (caller != nullptr && &caller->work() == this) return;
    wait_shielded();
  }

 private:
  ext::Label label() const noexcept override { return {"loop-local value"}; }

  static void move_out(ext::Runnable& posted) noexcept {
    const auto self = ext::Ref<Tenant>::adopt(&static_cast<Tenant&>(posted));
    const ext::RunContext run_context(*self, nullptr);
    self->table_.users_.add();
    self->table_.destroy(std::exchange(self->slot_->value, nullptr));
    self->vacate();
    self->table_.drop_user();
    self->runtime_.remove(*self);
    self->publish(FutureState::finished);
  }

  void vacate() noexcept { slot_->loop.store(nullptr, std::memory_order_release); }

  LoopValues& table_;
  ext::Loop& loop_;
  Tenants& runtime_;
  Slot* slot_ = nullptr;
};

void Tenants::add(Tenant& tenant) noexcept {
  tenant.retain();
  const ext::SpinGuard guard(lock_);
  list_.push_back(tenant);
}

void Tenants::remove(Tenant& tenant) noexcept {
  const auto reference = ext::Ref<Tenant>::adopt(&tenant);
  const ext::SpinGuard guard(lock_);
  tenant.unlink();
}

ext::Ref<Tenant> Tenants::newest() noexcept {
  const ext::SpinGuard guard(lock_);
  return ext::Ref<Tenant>::share(list_.empty() ? nullptr : &list_.back());
}

bool Tenants::stop(bool /*orderly*/) noexcept {
  bool any = false;
  for (; const ext::Ref<Tenant> tenant = newest(); any = true) tenant->evict();
  return any;
}

void LoopValues::release() noexcept {
  if (!handles_.drop()) return;
  evict_all();
  drop_user();
}

void LoopValues::drop_user() noexcept {
  if (users_.drop()) delete this;
}

void* LoopValues::add() {
  ext::Loop& loop = ext::require_loop("LoopLocal::get");
  if (find(&loop) != nullptr)
    throw_misuse("a LoopLocal was used while its value was being made or destroyed");
  const auto tenant = ext::Ref<Tenant>::adopt(new Tenant(*this, loop));
  Slot& slot = take_slot(loop);
  tenant->move_in(slot);
  return slot.value;
}

LoopValues::Slot& LoopValues::take_slot(const ext::Loop& loop) {
  std::atomic<Slot*>& head = bucket(&loop);
  for (Slot* slot = head.load(std::memory_order_acquire); slot != nullptr; slot = slot->next) {
    const ext::Loop* vacant = nullptr;
    if (slot->loop.compare_exchange_strong(vacant, &loop, std::memory_order_acquire)) return *slot;
  }
  auto* slot = new Slot{.loop = &loop};
  while (
      !head.compare_exchange_weak(slot->next, slot, std::memory_order_release, std::memory_order_relaxed)) {
  }
  return *slot;
}

void LoopValues::evict_all() noexcept {
  for (std::atomic<Slot*>& head : buckets_) {
    for (Slot* slot = head.load(std::memory_order_acquire); slot != nullptr; slot = slot->next) {
      if (const auto tenant = ext::Ref<Tenant>::adopt(std::exchange(slot->tenant, nullptr))) tenant->evict();
    }
  }
}

LoopValues::~LoopValues() {
  for (std::atomic<Slot*>& head : buckets_) {
    Slot* slot = head.load(std::memory_order_acquire);
    while (slot != nullptr) delete std::exchange(slot, slot->next);
  }
}

}  // namespace weft::detail
