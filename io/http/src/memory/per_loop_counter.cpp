#include "memory/per_loop_counter.hpp"

#include <algorithm>

namespace weft::http {
namespace {

/// More than anything that can be held, and far from overflow.
constexpr std::size_t largest_limit = std::size_t{1} << 61;

/// The margin is the limit divided by this.
constexpr std::size_t margins_in_limit = 8;

}  // namespace

PerLoopCounter::PerLoopCounter(std::size_t limit, std::size_t loops)
    : limit_(static_cast<std::int64_t>(std::min(limit, largest_limit))),
      batch_(loops == 0 ? 0 : limit_ / static_cast<std::int64_t>(margins_in_limit * loops)),
      margin_(batch_ * static_cast<std::int64_t>(loops)),
      by_loop_(batch_ == 0 ? 0 : loops) {}

std::int64_t PerLoopCounter::sum() const noexcept {
  if (by_loop_.empty()) return total_.load(std::memory_order_relaxed);
  std::int64_t sum = 0;
  for (const LoopCount& count_of_loop : by_loop_) sum += count_of_loop.count.load(std::memory_order_relaxed);
  return sum;
}

}  // namespace weft::http
