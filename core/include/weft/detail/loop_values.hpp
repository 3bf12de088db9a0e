#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <utility>

#include <weft/ext/loop.hpp>
#include <weft/ext/ref.hpp>

namespace weft::detail {

/// All of a `LoopLocal` that does not depend on its type: a hash table from loop to value, which is read
/// without a lock. It only grows, but a slot is used again once its loop has ended.
class LoopValues : public ext::Counted {
 public:
  class Tenant;

  ~LoopValues() override;

  void* get() {
    const ext::Loop* loop = ext::current_loop();
    const Slot* slot = loop != nullptr ? find(loop) : nullptr;
    return slot != nullptr && slot->value != nullptr ? slot->value : add();
  }

 protected:
  /// For the most derived destructor.
  void evict_all() noexcept;

 private:
  struct Slot {
    /// Null while the slot is free. A loop takes it with acquire, paired with the release that freed it. A
    /// search may be relaxed, because a loop matches only what it has stored itself.
    std::atomic<const ext::Loop*> loop{nullptr};
    void* value = nullptr;     ///< That loop only. Null while the value is being made or destroyed.
    Tenant* tenant = nullptr;  ///< The latest one, with a reference. That loop, and then `evict_all`.
    Slot* next = nullptr;      ///< Constant once the slot is in the table.
  };

  virtual void* make() const = 0;
  virtual void destroy(void* value) const noexcept = 0;

  std::atomic<Slot*>& bucket(const ext::Loop* loop) noexcept {
    return buckets_[(reinterpret_cast<std::uintptr_t>(loop) * 0x9E3779B97F4A7C15U) >> (64 - bucket_bits)];
  }

  Slot* find(const ext::Loop* loop) noexcept {
    Slot* slot = bucket(loop).load(std::memory_order_acquire);
    while (slot != nullptr && slot->loop.load(std::memory_order_relaxed) != loop) slot = slot->next;
    return slot;
  }

  void* add();
  Slot& take_slot(const ext::Loop& loop);

  static constexpr int bucket_bits = 5;

  /// Loaded with acquire, paired with the release in `take_slot`.
  std::array<std::atomic<Slot*>, std::size_t{1} << bucket_bits> buckets_{};
};

/// On cache lines of its own, or the loops would contend for neighbouring values.
template <class T>
struct alignas(alignof(T) > cache_line ? alignof(T) : cache_line) Padded {
  template <class F>
  explicit Padded(const F& factory) : value(factory()) {}

  T value;
};

template <class T, class F>
class LoopValuesOf final : public LoopValues {
 public:
  explicit LoopValuesOf(F&& factory) : factory_(std::move(factory)) {}
  ~LoopValuesOf() override { evict_all(); }

 private:
  void* make() const override { return new Padded<T>(factory_); }
  void destroy(void* value) const noexcept override { delete static_cast<Padded<T>*>(value); }

  F factory_;
};

}  // namespace weft::detail
