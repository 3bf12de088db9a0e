#include "loop/steal_deque.hpp"

#include <array>
#include <span>
#include <utility>

namespace weft::detail {

void StealDeque::push_beneath(ext::Runnable& work, std::size_t count) noexcept {
  ext::Runnable* newest = &work;
  if (count != 0) {
    const ext::BiasedGuard guard(lock_);
    count = std::min(count, size());
    if (count != 0) std::swap(newest, at(mark() - static_cast<std::int64_t>(count)));
  }
  push(*newest);
}

bool StealDeque::steal_from(StealDeque& victim, std::int64_t mark) noexcept {
  // A look costs the victim less than its lock does.
  if (victim.head_.load(std::memory_order_relaxed) >= mark || victim.empty()) return false;
  std::array<ext::Runnable*, least_capacity> stolen;  // NOLINT(cppcoreguidelines-pro-type-member-init)
  std::int64_t count = 0;
  {
    const ext::BiasedGuard guard(victim.lock_);
    const std::int64_t head = victim.head_.load(std::memory_order_relaxed);
    if (head >= mark) return false;
    count = std::min((victim.tail_.load(std::memory_order_acquire) - head + 1) / 2, least_capacity);
    for (std::int64_t index = 0; index < count; ++index) stolen[index] = victim.at(head + index);
    victim.head_.store(head + count, std::memory_order_release);
  }
  for (ext::Runnable* work : std::span(stolen).first(count)) push(*work);
  return count != 0;
}

void StealDeque::grow_and_push(ext::Runnable& work) noexcept {
  resize(2 * (mask_ + 1));
  push(work);
}

void StealDeque::shrink() noexcept {
  if (empty() && mask_ >= 64 * least_capacity) resize(least_capacity);
}

void StealDeque::resize(std::int64_t capacity) noexcept {
  auto slots = std::make_unique_for_overwrite<ext::Runnable*[]>(capacity);
  const ext::BiasedGuard guard(lock_);
  for (std::int64_t position = head_.load(std::memory_order_relaxed); position < mark(); ++position)
    slots[position & (capacity - 1)] = at(position);
  slots_.swap(slots);
  mask_ = capacity - 1;
}

}  // namespace weft::detail
