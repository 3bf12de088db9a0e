#include <weft/detail/loop_values.hpp>

#include <weft/cancel.hpp>
#include <weft/context.hpp>
#include <weft/detail/future_state.hpp>
#include <weft/detail/wait_queue.hpp>
#include <weft/ext/list.hpp>
#include <weft/ext/service.hpp>

namespace weft::detail {

using Value = LoopValues::Value;

/// The values on one runtime's loops, oldest first, with a reference to each. Any thread.
class RuntimeValues final : public ext::Service {
 public:
  void add(Value& entry) noexcept;
  void remove(Value& entry) noexcept;
  bool stop(bool orderly) noexcept override;

 private:
  ext::Ref<Value> newest() noexcept;

  ext::SpinLock lock_;
  ext::List<Value, Value> list_;  ///< Under `lock_`.
};

/// One loop's value, as a future that settles when the value has been destroyed. Both the runtime's end and
/// the last handle destroy it: the first to claim the future posts the destruction, and both wait for it. So
/// the loop and the table both outlive the value.
class LoopValues::Value final : public FutureCore, public ext::Link<Value>, ext::Runnable, ext::Work {
 public:
  Value(LoopValues& table, ext::Loop& loop)
      : Runnable(&destroy_on_loop), table_(table), loop_(loop), runtime_(ext::service<RuntimeValues>(loop)) {}

  void create(Slot& slot) {
    slot_ = &slot;
    try {
      const ext::RunContext run_context(*this, nullptr);
      const Context none;
      const ContextGuard context(none);
      const NoWait no_wait;
      slot.value = table_.make();
    } catch (...) {
      free_slot();
      throw;
    }
    retain();
    if (Value* former = std::exchange(slot.entry, this)) former->release();
    runtime_.add(*this);
  }

  /// Any thread that holds a reference.
  void destroy_and_wait() noexcept {
    if (claim()) {
      retain();
      ext::post(loop_, *this);
    }
    // The caller may be the value's own destructor.
    const ext::RunContext* caller = ext::RunContext::current();
    if (caller != nullptr && &caller->work() == this) return;
    wait_shielded();
  }

  const std::uint64_t serial = made.fetch_add(1, std::memory_order_relaxed);

 private:
  static inline std::atomic<std::uint64_t> made{0};

  ext::Label label() const noexcept override { return {"loop-local value"}; }

  static void destroy_on_loop(ext::Runnable& posted) noexcept {
    const auto self = ext::Ref<Value>::adopt(&static_cast<Value&>(posted));
    const ext::RunContext run_context(*self, nullptr);
    self->table_.users_.add();
    self->table_.destroy(std::exchange(self->slot_->value, nullptr));
    self->free_slot();
    self->table_.drop_user();
    self->runtime_.remove(*self);
    self->publish(FutureState::finished);
  }

  void free_slot() noexcept { slot_->loop.store(nullptr, std::memory_order_release); }

  LoopValues& table_;
  ext::Loop& loop_;
  RuntimeValues& runtime_;
  Slot* slot_ = nullptr;
};

void RuntimeValues::add(Value& entry) noexcept {
  entry.retain();
  const ext::SpinGuard guard(lock_);
  list_.push_back(entry);
}

void RuntimeValues::remove(Value& entry) noexcept {
  const auto reference = ext::Ref<Value>::adopt(&entry);
  const ext::SpinGuard guard(lock_);
  entry.unlink();
}

ext::Ref<Value> RuntimeValues::newest() noexcept {
  const ext::SpinGuard guard(lock_);
  return ext::Ref<Value>::share(list_.empty() ? nullptr : &list_.back());
}

bool RuntimeValues::stop(bool /*orderly*/) noexcept {
  bool any = false;
  for (; const ext::Ref<Value> entry = newest(); any = true) entry->destroy_and_wait();
  return any;
}

void LoopValues::release() noexcept {
  if (!handles_.drop()) return;
  destroy_all();
  drop_user();
}

void LoopValues::drop_user() noexcept {
  if (users_.drop()) delete this;
}

void* LoopValues::add() {
  ext::Loop& loop = ext::require_loop("LoopLocal::get");
  if (find(&loop) != nullptr)
    throw_misuse("a LoopLocal was used while its value was being made or destroyed");
  const auto entry = ext::Ref<Value>::adopt(new Value(*this, loop));
  Slot& slot = take_slot(loop);
  entry->create(slot);
  return slot.value;
}

LoopValues::Slot& LoopValues::take_slot(const ext::Loop& loop) {
  std::atomic<Slot*>& head = bucket(&loop);
  for (Slot* slot = head.load(std::memory_order_acquire); slot != nullptr; slot = slot->next) {
    const ext::Loop* none = nullptr;
    if (slot->loop.compare_exchange_strong(none, &loop, std::memory_order_acquire)) return *slot;
  }
  auto* slot = new Slot{.loop = &loop};
  while (
      !head.compare_exchange_weak(slot->next, slot, std::memory_order_release, std::memory_order_relaxed)) {
  }
  return *slot;
}

// Newest first. The order of the buckets depends on addresses, which a simulation does not repeat.
void LoopValues::destroy_all() noexcept {
  for (;;) {
    Slot* newest = nullptr;
    for (std::atomic<Slot*>& head : buckets_) {
      for (Slot* slot = head.load(std::memory_order_acquire); slot != nullptr; slot = slot->next) {
        if (slot->entry != nullptr && (newest == nullptr || slot->entry->serial > newest->entry->serial))
          newest = slot;
      }
    }
    if (newest == nullptr) return;
    ext::Ref<Value>::adopt(std::exchange(newest->entry, nullptr))->destroy_and_wait();
  }
}

LoopValues::~LoopValues() {
  for (std::atomic<Slot*>& head : buckets_) {
    Slot* slot = head.load(std::memory_order_acquire);
    while (slot != nullptr) delete std::exchange(slot, slot->next);
  }
}

}  // namespace weft::detail
