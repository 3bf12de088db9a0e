#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <vector>

#include <weft/ext/loop.hpp>

namespace weft::http {

/// A count that all of a server's loops change and compare with a limit, without all writing one cache line.
///
/// Each loop keeps its own count, and adds it to the shared total only when it has moved by more than a
/// batch. So the total is off by at most a known margin. Far from the limit, the total alone answers
/// `has_room`. Within the margin the loops' counts are summed, so every answer is exact. Loops may still pass
/// the limit together, each by what it adds between its check and its count.
///
/// The atomics publish nothing, so they are relaxed.
class PerLoopCounter {
 public:
  class Increment;

  /// If `loops` is zero, any thread may change the count, and each change writes the total.
  PerLoopCounter(std::size_t limit, std::size_t loops);

  std::size_t limit() const noexcept { return static_cast<std::size_t>(limit_); }

  /// Changes the calling loop's count. One loop may subtract what another has added.
  void add(std::int64_t amount) noexcept { add(own_count(), amount); }

  /// Whether `amount` more would be within the limit. Any thread.
  bool has_room(std::size_t amount = 1) const noexcept {
    if (amount > limit()) return false;
    const std::int64_t room = limit_ - static_cast<std::int64_t>(amount);
    const std::int64_t total = total_.load(std::memory_order_relaxed);
    return total + margin_ <= room || (total - margin_ <= room && sum() <= room);
  }

 private:
  struct alignas(64) LoopCount {
    std::atomic<std::int64_t> count{0};  ///< Only its loop writes it.
    std::int64_t reported = 0;           ///< The part of `count` that is in `total_`.
  };

  LoopCount* own_count() noexcept {
    return batch_ != 0 ? &by_loop_[ext::index_of(*ext::current_loop())] : nullptr;
  }

  void add(LoopCount* count_of_loop, std::int64_t change) noexcept {
    if (count_of_loop != nullptr) [[likely]] {
      const std::int64_t count = count_of_loop->count.load(std::memory_order_relaxed) + change;
      count_of_loop->count.store(count, std::memory_order_relaxed);
      change = count - count_of_loop->reported;
      if (change <= batch_ && change >= -batch_) return;
      count_of_loop->reported = count;
    }
    total_.fetch_add(change, std::memory_order_relaxed);
  }

  std::int64_t sum() const noexcept;

  const std::int64_t limit_;
  const std::int64_t batch_;
  const std::int64_t margin_;
  std::vector<LoopCount> by_loop_;  ///< By loop. Empty if the limit is too small for batches.
  alignas(64) std::atomic<std::int64_t> total_{0};
};

/// Adds one to a counter from `take` until its destruction. It must stay on one loop.
class PerLoopCounter::Increment {
 public:
  Increment() = default;
  Increment(const Increment&) = delete;
  Increment& operator=(const Increment&) = delete;
  ~Increment() {
    if (counter_ != nullptr) counter_->add(count_of_loop_, -1);
  }

  /// Ignores the limit. A second call does nothing.
  void take(PerLoopCounter& counter) noexcept {
    if (counter_ != nullptr) return;
    counter_ = &counter;
    count_of_loop_ = counter.own_count();
    counter.add(count_of_loop_, 1);
  }

 private:
  PerLoopCounter* counter_ = nullptr;
  LoopCount* count_of_loop_ = nullptr;
};

}  // namespace weft::http
