#pragma once

#include <atomic>
#include <boost/circular_buffer.hpp>
#include <cstdint>

#include <weft/ext/biased_lock.hpp>
#include <weft/ext/loop.hpp>

namespace weft::detail {

/// One loop's work that holds no stack, where other loops can reach it.
///
/// The owner takes the newest first: its data is in the cache, and a tree of work stays as small as its
/// depth. Now and then it takes the oldest, so nothing starves. Each entry carries the count of pushes at its
/// time, by which a thief tells work that has been left waiting from work that the owner is about to run.
class alignas(cache_line) RunQueue {
 public:
  RunQueue() : ring_(least_capacity) {}

  /// Any thread. Exact for the owner if true; otherwise a hint.
  bool empty() const noexcept {
    return next_.load(std::memory_order_relaxed) == nullptr && size_.load(std::memory_order_relaxed) == 0;
  }

  /// A hint.
  std::size_t size() const noexcept {
    return size_.load(std::memory_order_relaxed) + (next_.load(std::memory_order_relaxed) != nullptr ? 1 : 0);
  }

  /// Any thread. It publishes nothing.
  std::uint64_t pushes() const noexcept { return pushes_.load(std::memory_order_relaxed); }

  // The rest is for the owner.

  void push(ext::Runnable& work) noexcept {
    if (!try_push(work)) displace_next(work);
  }

  /// False if that would take a call.
  bool try_push(ext::Runnable& work) noexcept {
    if (next_.load(std::memory_order_relaxed) != nullptr) return false;
    count_push();
    next_.store(&work, std::memory_order_release);  // Paired with the acquire in `empty_next`.
    return true;
  }

  /// For work that has had its share: it goes behind all the rest, and the oldest goes next.
  void push_late(ext::Runnable& work) noexcept;

  void favour_oldest() noexcept { until_oldest_ = 0; }

  /// Swaps `work` to the top of the ring, if it is among the `depth` newest there.
  void hasten(const ext::Runnable& work, std::size_t depth) noexcept;

  /// Null if the queue is empty.
  ext::Runnable* pop() noexcept {
    if (--until_oldest_ >= 0 && next_.load(std::memory_order_relaxed) != nullptr) [[likely]] {
      if (ext::Runnable* work = take_next()) return work;
    }
    return pop_slow();
  }

  /// Takes what `victim` has left waiting since its count of pushes was `earlier`. False if there is none.
  bool steal_from(RunQueue& victim, std::uint64_t earlier) noexcept;

  /// Gives back the memory of a burst.
  void shrink() noexcept;

 private:
  static constexpr std::size_t least_capacity = 256;
  static constexpr int newest_in_a_row = 512;

  struct Entry {
    ext::Runnable* work;
    std::uint64_t pushes;
  };
  class Locked;

  void count_push() noexcept { pushes_.store(pushes() + 1, std::memory_order_relaxed); }

  /// Under the lock. It writes only to a full slot, which the owner never fills without the lock.
  ext::Runnable* empty_next() noexcept {
    ext::Runnable* const work = next_.load(std::memory_order_acquire);
    if (work != nullptr) next_.store(nullptr, std::memory_order_relaxed);
    return work;
  }

  ext::Runnable* take_next() noexcept {
    const ext::BiasedGuard guard(lock_);
    return empty_next();
  }

  void displace_next(ext::Runnable& work) noexcept;
  void append(ext::Runnable& work) noexcept;
  ext::Runnable* pop_slow() noexcept;

  std::atomic<ext::Runnable*> next_{nullptr};  ///< The newest. Only the owner fills it; a thief may empty it.
  std::atomic<std::uint64_t> pushes_{0};       ///< Written by the owner.
  std::atomic<std::size_t> size_{0};           ///< Of `ring_`. Written under `lock_`.
  boost::circular_buffer<Entry> ring_;         ///< Under `lock_`. The oldest is at the front.
  int until_oldest_ = newest_in_a_row;
  ext::BiasedLock lock_;
};

}  // namespace weft::detail
