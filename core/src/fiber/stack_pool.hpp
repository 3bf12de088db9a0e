#pragma once

#include <cstddef>
#include <memory>

#include <weft/ext/list.hpp>

#include "fiber/fiber.hpp"

namespace weft::detail {

/// One loop's unused stacks. They stay mapped, because unmapping some would split the mappings of the rest.
class StackPool {
 public:
  /// Throws `std::system_error`.
  explicit StackPool(std::size_t stack_size) : stack_size_(stack_size) { fill_reserve(); }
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
    if (free_.empty()) return std::make_unique<Fiber>(stack_size_);
    Fiber& newest = free_.back();
    newest.unlink();
    if (warm_ > 0) --warm_;
    return std::unique_ptr<Fiber>(&newest);
  }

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
      return free_.push_back(*fiber.release());
    }
    fiber->release_memory();
    free_.push_front(*fiber.release());
  }

 private:
  static constexpr std::size_t reserve_size = 8;
  static constexpr std::size_t warm_limit = 16;

  void fill_reserve() {
    while (reserved_ < reserve_size) give(std::make_unique<Fiber>(stack_size_));
  }

  std::size_t stack_size_;
  ext::List<Fiber, Fiber> free_;  ///< The last `warm_` have kept their pages.
  ext::List<Fiber, Fiber> reserve_;
  std::size_t warm_ = 0;
  std::size_t reserved_ = 0;
};

}  // namespace weft::detail
