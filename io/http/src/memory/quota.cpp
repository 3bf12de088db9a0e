#include "memory/quota.hpp"

#include <algorithm>

namespace weft::http {
namespace {

/// More than anything that can be held, and far from overflow.
constexpr std::size_t largest_limit = std::size_t{1} << 61;

/// The margin is this part of the limit.
constexpr std::size_t margins_in_limit = 8;

}  // namespace

Quota::Quota(std::size_t limit, std::size_t loops)
    : limit_(static_cast<std::int64_t>(std::min(limit, largest_limit))),
      batch_(loops == 0 ? 0 : limit_ / static_cast<std::int64_t>(margins_in_limit * loops)),
      margin_(batch_ * static_cast<std::int64_t>(loops)),
      parts_(batch_ == 0 ? 0 : loops) {}

std::int64_t Quota::sum() const noexcept {
  if (parts_.empty()) return total_.load(std::memory_order_relaxed);
  std::int64_t sum = 0;
  for (const Part& part : parts_) sum += part.count.load(std::memory_order_relaxed);
  return sum;
}

}  // namespace weft::http
