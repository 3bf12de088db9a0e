#pragma once

#include <cstddef>
#include <memory>

#include <weft/ext/list.hpp>
#include <weft/ext/spin_lock.hpp>

#include "fiber/fiber.hpp"

namespace weft::detail {

/// A runtime's unused stacks that have no pages, for any of its loops, since the limits on stacks are the
/// process's. They stay mapped, because unmapping some would split the mappings of the rest.
class SharedStacks {
 public:
  SharedStacks() = default;
  SharedStacks(const SharedStacks&) = delete;
  SharedStacks& operator=(const SharedStacks&) = delete;
  ~SharedStacks() {
    while (take()) {
    }
  }

  /// Null if there is none.
  std::unique_ptr<Fiber> take() noexcept {
    const ext::SpinGuard guard(lock_);
    return std::unique_ptr<Fiber>(stacks_.pop_front());
  }

  void give(std::unique_ptr<Fiber> fiber) noexcept {
    fiber->release_memory();
    const ext::SpinGuard guard(lock_);
    stacks_.push_front(*fiber.release());
  }

 private:
  ext::SpinLock lock_;
  ext::List<Fiber, Fiber> stacks_;
};

/// One loop's unused stacks that have kept their pages.
class StackPool {
 public:
  /// Throws `std::system_error`.
  StackPool(std::size_t stack_size, SharedStacks& shared) : stack_size_(stack_size), shared_(shared) {
    fill_reserve();
  }
  StackPool(const StackPool&) = delete;
  StackPool& operator=(const StackPool&) = delete;
  ~StackPool() {
    free_.append(reserve_);
    while (Fiber* fiber = free_.pop_front()) delete fiber;
  }

  std::size_t stack_size() const noexcept { return stack_size_; }

  /// Throws `std::system_error`.
  std::unique_ptr<Fiber> take() {
    fill_reserve();
    if (free_.empty()) return cold();
    --warm_;
    return std::unique_ptr<Fiber>(free_.pop_front());
  }

  bool reserve_is_short() const noexcept { return reserved_ < reserve_size; }

  /// For a wait that cannot fail, such as a join, when `take` has. Null if these are gone too.
  std::unique_ptr<Fiber> take_reserved() noexcept {
    if (reserved_ > 0) --reserved_;
    return std::unique_ptr<Fiber>(reserve_.pop_front());
  }

  void give(std::unique_ptr<Fiber> fiber) noexcept {
    if (reserved_ < reserve_size) {
      ++reserved_;
      return reserve_.push_back(*fiber.release());
    }
    if (warm_ < warm_limit) {
      ++warm_;
      return free_.push_front(*fiber.release());
    }
    shared_.give(std::move(fiber));
  }

 private:
  static constexpr std::size_t reserve_size = 8;
  static constexpr std::size_t warm_limit = 16;

  std::unique_ptr<Fiber> cold() {
    std::unique_ptr<Fiber> fiber = shared_.take();
    return fiber ? std::move(fiber) : std::make_unique<Fiber>(stack_size_);
  }

  void fill_reserve() {
    while (reserved_ < reserve_size) give(cold());
  }

  std::size_t stack_size_;
  SharedStacks& shared_;
  ext::List<Fiber, Fiber> free_;  ///< The newest first.
  ext::List<Fiber, Fiber> reserve_;
  std::size_t warm_ = 0;
  std::size_t reserved_ = 0;
};

}  // namespace weft::detail
