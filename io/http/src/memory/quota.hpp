#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <vector>

#include <weft/ext/loop.hpp>

namespace weft::http {

/// How much of something all the loops of a server hold, against a limit, with no line that they all write.
///
/// Each loop keeps its own count, and adds it to the shared total only when it has moved by more than a
/// batch. So the total is off by a known margin at most. Far from the limit it answers alone; within the
/// margin the loops' counts are summed, which makes every answer exact. Loops may still pass the limit
/// together, each by what it takes between its check and its count.
///
/// The atomics publish nothing, so they are relaxed.
class Quota {
 public:
  class Ticket;

  /// With no `loops`, any thread may use it, and each change writes the total.
  Quota(std::size_t limit, std::size_t loops);

  std::size_t limit() const noexcept { return static_cast<std::size_t>(limit_); }

  /// Counts on the calling loop, which need not be the one that took what is given back.
  void add(std::int64_t amount) noexcept { add(own_part(), amount); }

  /// Whether `amount` more would be within the limit. Any thread.
  bool has_room(std::size_t amount = 1) const noexcept {
    if (amount > limit()) return false;
    const std::int64_t room = limit_ - static_cast<std::int64_t>(amount);
    const std::int64_t total = total_.load(std::memory_order_relaxed);
    return total + margin_ <= room || (total - margin_ <= room && sum() <= room);
  }

 private:
  struct alignas(64) Part {
    std::atomic<std::int64_t> count{0};  ///< Only its loop writes it.
    std::int64_t reported = 0;           ///< Its loop's. What `total_` holds of `count`.
  };

  Part* own_part() noexcept { return batch_ != 0 ? &parts_[ext::index_of(*ext::current_loop())] : nullptr; }

  void add(Part* part, std::int64_t change) noexcept {
    if (part != nullptr) [[likely]] {
      const std::int64_t count = part->count.load(std::memory_order_relaxed) + change;
      part->count.store(count, std::memory_order_relaxed);
      change = count - part->reported;
      if (change <= batch_ && change >= -batch_) return;
      part->reported = count;
    }
    total_.fetch_add(change, std::memory_order_relaxed);
  }

  std::int64_t sum() const noexcept;

  const std::int64_t limit_;
  const std::int64_t batch_;
  const std::int64_t margin_;
  std::vector<Part> parts_;  ///< By loop. Empty if the limit is too small for batches.
  alignas(64) std::atomic<std::int64_t> total_{0};
};

/// One unit of a quota, or none, which it gives back when it is destroyed. It stays on one loop.
class Quota::Ticket {
 public:
  Ticket() = default;
  Ticket(const Ticket&) = delete;
  Ticket& operator=(const Ticket&) = delete;
  ~Ticket() {
    if (quota_ != nullptr) quota_->add(part_, -1);
  }

  /// Whatever the limit, unless it has one.
  void take(Quota& quota) noexcept {
    if (quota_ != nullptr) return;
    quota_ = &quota;
    part_ = quota.own_part();
    quota.add(part_, 1);
  }

 private:
  Quota* quota_ = nullptr;
  Part* part_ = nullptr;
};

}  // namespace weft::http
