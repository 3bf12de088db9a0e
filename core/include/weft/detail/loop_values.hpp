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
class LoopValues : public ext::Pooled {
 public:
  class Value;

  LoopValues() = default;
  LoopValues(const LoopValues&) = delete;
  LoopValues& operator=(const LoopValues&) = delete;
  virtual ~LoopValues();

  /// For handles. The last to go has the values destroyed, and waits for that.
  void retain() noexcept { handles_.add(); }
  void release() noexcept;

  void* get() {
    const ext::Loop* loop = ext::current_loop();
    const Slot* slot = loop != nullptr ? find(loop) : nullptr;
    return slot != nullptr && slot->value != nullptr ? slot->value : add();
  }

 private:
  struct Slot {
    /// Null while the slot is free. A loop takes it with acquire, paired with the release that freed it. A
    /// search may be relaxed, because a loop matches only what it has stored itself.
    std::atomic<const ext::Loop*> loop{nullptr};
    void* value = nullptr;   ///< That loop only. Null while the value is being made or destroyed.
    Value* entry = nullptr;  ///< The latest one, with a reference. That loop, and then `destroy_all`.
    Slot* next = nullptr;    ///< Constant once the slot is in the table.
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

  void destroy_all() noexcept;
  void drop_user() noexcept;

  void* add();
  Slot& take_slot(const ext::Loop& loop);

  static constexpr int bucket_bits = 5;

  ext::RefCount handles_;
  /// One for all the handles, and one for each value that is being destroyed, which may hold the last handle.
  ext::RefCount users_;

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

 private:
  void* make() const override { return new Padded<T>(factory_); }
  void destroy(void* value) const noexcept override { delete static_cast<Padded<T>*>(value); }

  F factory_;
};

}  // namespace weft::detail
