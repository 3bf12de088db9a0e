// The memory that a server's clients can make it hold.
//
// What is small is counted by its own loop, and only while it waits for its client, so a small request writes
// no shared line. What is large goes straight to one shared counter, which costs nothing beside its bytes.
// Large things may fill only most of the budget, and so never crowd out the small.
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

/// Any thread. It belongs to a `shared_ptr`.
class MemoryBudget : public std::enable_shared_from_this<MemoryBudget> {
 public:
  /// The most that counts as small.
  static constexpr std::size_t small = std::size_t{64} * 1024;

  /// `loops` is as for `PerLoopCounter`.
  MemoryBudget(std::size_t limit, std::size_t loops);

  /// Whether nothing large has room.
  bool is_full() const noexcept { return !has_room(0, small + 1); }

  /// The same bytes, counted as large until the result and its slices have gone. Bytes that are held for many
  /// clients at once, as a cached page or a broadcast is, count once.
  Bytes charge(const Bytes& bytes);

  /// The same, or nothing if there is no room.
  std::optional<Bytes> try_charge(const Bytes& bytes);

 private:
  friend class MemoryCharge;
  class ChargedStorage;

  using Range = std::pair<const char*, std::size_t>;

  /// A part of what is held, by address.
  struct alignas(64) Stripe {
    std::mutex mutex;
    std::map<Range, std::size_t> holders;
  };

  /// Whether something that is charged with `amount` may grow to `wanted`.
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

/// The part of a budget that one buffer takes, until it is destroyed. One thread at a time, which must be a
/// loop of the server's if the amount is ever small and not zero.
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

  /// Whatever the limit.
  void resize(std::size_t amount) noexcept {
    if (amount != amount_) budget_->count(std::exchange(amount_, amount), amount);
  }

  /// False, with no change, if there is no room.
  [[nodiscard]] bool try_resize(std::size_t amount) noexcept;

  /// For a message of at least `length` bytes, of which `arrived` are buffered. False if the rest has no
  /// room. A large one is charged in full once a fair share has arrived, so that it is refused early or not
  /// at all.
  [[nodiscard]] bool try_admit(std::size_t arrived, std::size_t length) noexcept;

  /// Whether it is large, and the budget has no room for another of its size. Its message must then arrive at
  /// a minimum rate, or a few clients that send a byte now and then could fill the budget for good.
  bool blocks_others() const noexcept {
    return amount_ > MemoryBudget::small && !budget_->has_room(0, amount_);
  }

 private:
  MemoryBudget* budget_ = nullptr;
  std::size_t amount_ = 0;
};

}  // namespace weft::http
