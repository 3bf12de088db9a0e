#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>

#include <weft/ext/biased_lock.hpp>
#include <weft/ext/loop.hpp>

namespace weft::detail {

/// One loop's work that holds no stack, where other loops can reach it: a ring that grows.
///
/// Only the owner adds, at the tail, and needs no lock for that. Whoever takes holds the lock.
class alignas(cache_line) StealDeque {
 public:
  // Any thread. They are hints, except that the owner never finds the deque empty when it is not.

  bool empty() const noexcept { return size() == 0; }
  std::size_t size() const noexcept {
    return static_cast<std::size_t>(
        std::max<std::int64_t>(mark() - head_.load(std::memory_order_relaxed), 0));
  }
  /// Stands for the work that is in the deque now. See `steal_from`.
  std::int64_t mark() const noexcept { return tail_.load(std::memory_order_relaxed); }

  // The rest is for the owner.

  void push(ext::Runnable& work) noexcept {
    const std::int64_t tail = mark();
    // Acquire, paired with the release in `steal_from`: the thief has read the slots that it has freed.
    if (tail - head_.load(std::memory_order_acquire) > mask_) [[unlikely]]
      return grow_and_push(work);
    newest_ = at(tail) = &work;
    tail_.store(tail + 1, std::memory_order_release);
  }

  /// As `push`, but beneath the `count` newest.
  void push_beneath(ext::Runnable& work, std::size_t count) noexcept;

  // Each returns null if the deque is empty.

  ext::Runnable* pop_newest() noexcept {
    lock_.lock_outermost();
    const ext::BiasedGuard guard(lock_, ext::Adopt{});
    const std::int64_t head = head_.load(std::memory_order_relaxed);
    const std::int64_t last = mark() - 1;
    if (last < head) [[unlikely]]
      return nullptr;
    // The last remaining entry is removed at the head. Otherwise the next push would reuse its position, and
    // a thief would think that it had waited since the mark.
    last == head ? head_.store(head + 1, std::memory_order_relaxed)
                 : tail_.store(last, std::memory_order_relaxed);
    return newest_ != nullptr ? std::exchange(newest_, nullptr) : at(last);
  }

  ext::Runnable* pop_oldest() noexcept {
    const ext::BiasedGuard guard(lock_);
    const std::int64_t head = head_.load(std::memory_order_relaxed);
    if (head == mark()) return nullptr;
    head_.store(head + 1, std::memory_order_relaxed);
    return at(head);
  }

  /// Takes the older half of the victim's work, if some has been waiting there since `mark`.
  bool steal_from(StealDeque& victim, std::int64_t mark) noexcept;

  /// Gives back the memory of a burst.
  void shrink() noexcept;

 private:
  static constexpr std::int64_t least_capacity = 256;

  ext::Runnable*& at(std::int64_t position) noexcept { return slots_[position & mask_]; }
  void grow_and_push(ext::Runnable& work) noexcept;
  void resize(std::int64_t capacity) noexcept;

  std::atomic<std::int64_t> head_{0};       ///< Written under `lock_`.
  std::atomic<std::int64_t> tail_{0};       ///< Written by the owner, and under `lock_` if it falls.
  std::int64_t mask_ = least_capacity - 1;  ///< The owner changes it under `lock_`, as it does the next.
  std::unique_ptr<ext::Runnable*[]> slots_ = std::make_unique<ext::Runnable*[]>(least_capacity);
  /// Null, or a copy of the last entry, which the owner can read before it knows where that is.
  ext::Runnable* newest_ = nullptr;
  ext::BiasedLock lock_;
};

}  // namespace weft::detail
