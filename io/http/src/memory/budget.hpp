// The limit on the memory that a server's clients can make it hold: `max_buffered_bytes`.
//
// A buffer is small or large. A small buffer is counted by its own loop, and only while it waits for its
// client, so a small request writes no shared cache line. A large buffer is counted in one shared counter,
// which costs little beside the work on its bytes. Large buffers may fill only seven eighths of the budget,
// so they never crowd out the small ones.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <utility>

#include <weft/io/bytes.hpp>

#include "memory/per_loop_counter.hpp"

namespace weft::http {

/// Any thread. It must belong to a `shared_ptr`.
class MemoryBudget : public std::enable_shared_from_this<MemoryBudget> {
 public:
  /// The size of the largest small buffer.
  static constexpr std::size_t small = std::size_t{64} * 1024;

  /// `loops` is as for `PerLoopCounter`.
  MemoryBudget(std::size_t limit, std::size_t loops);

  /// Whether there is no room for any large buffer.
  bool is_full() const noexcept { return !has_room(0, small + 1); }

  /// Whether a buffer of this size is large, and there is no room for another. Its client must then move it
  /// at a minimum rate, or a few clients that move a byte now and then could fill the budget for good.
  bool blocks_others(std::size_t size) const noexcept { return size > small && !has_room(0, size); }

  /// Returns the same bytes, counted as large until the result and its slices have gone, whatever the limit.
  /// Bytes that are sent to many clients at once, as a cached page or a broadcast is, count once.
  Bytes charge(const Bytes& bytes);

  /// The same, or nothing if there is no room.
  std::optional<Bytes> try_charge(const Bytes& bytes);

 private:
  friend class MemoryCharge;
  class ChargedStorage;

  using Range = std::pair<const char*, std::size_t>;

  /// The number of charges on each range of bytes. The ranges are spread over the stripes by address.
  struct alignas(64) Stripe {
    std::mutex mutex;
    std::map<Range, std::size_t> holders;
  };

  /// Whether a buffer that is charged with `amount` may grow to `wanted`.
  bool has_room(std::size_t amount, std::size_t wanted) const noexcept;
  bool has_large_room(std::size_t amount, std::size_t wanted) const noexcept;
  void count(std::size_t before, std::size_t after) noexcept;

  std::optional<Bytes> charge(const Bytes& bytes, bool needs_room);
  void release(Range range) noexcept;
  Stripe& stripe_of(Range range) noexcept;

  PerLoopCounter small_;  ///< Its limit is the whole budget.
  const std::size_t large_limit_;
  alignas(64) std::atomic<std::size_t> large_{0};  ///< It publishes nothing, so it is relaxed.
  std::array<Stripe, 16> stripes_;
};

/// One buffer's share of a budget, returned on destruction. One thread at a time. If the amount is ever small
/// and not zero, that thread must be one of the server's loops.
class MemoryCharge {
 public:
  MemoryCharge() = default;
  explicit MemoryCharge(MemoryBudget& budget) noexcept : budget_(&budget) {}
  MemoryCharge(const MemoryCharge&) = delete;
  MemoryCharge& operator=(const MemoryCharge&) = delete;
  ~MemoryCharge() { resize(0); }

  /// While the amount is zero.
  void use(MemoryBudget& budget) noexcept { budget_ = &budget; }

  std::size_t amount() const noexcept { return amount_; }

  /// Ignores the limit.
  void resize(std::size_t amount) noexcept {
    if (amount != amount_) budget_->count(std::exchange(amount_, amount), amount);
  }

  /// False, with no change, if there is no room.
  [[nodiscard]] bool try_resize(std::size_t amount) noexcept;

  /// Charges for a message of at least `length` bytes, of which `arrived` are buffered. False if the rest has
  /// no room. A large message is charged in full once `is_under_way`, so that it is refused early or not at
  /// all.
  [[nodiscard]] bool try_admit(std::size_t arrived, std::size_t length) noexcept;

  bool blocks_others() const noexcept { return budget_->blocks_others(amount_); }

 private:
  MemoryBudget* budget_ = nullptr;
  std::size_t amount_ = 0;
};

}  // namespace weft::http
