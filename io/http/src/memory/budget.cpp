#include "memory/budget.hpp"

#include <algorithm>
#include <bit>
#include <cstdint>

#include <weft/ext/pool.hpp>

#include <weft/io/detail/large_blocks.hpp>
#include <weft/io/ext/buffer.hpp>
#include "message/limits.hpp"

namespace weft::http {

/// The storage of the bytes that `charge` returns. It may outlive the server.
class MemoryBudget::ChargedStorage : public weft::detail::Storage, public ext::Pooled {
 public:
  ChargedStorage(std::shared_ptr<MemoryBudget> budget, Bytes bytes) noexcept
      : Storage(&destroy), budget_(std::move(budget)), bytes_(std::move(bytes)) {}

 private:
  static void destroy(Storage& storage) noexcept {
    const std::unique_ptr<ChargedStorage> held(static_cast<ChargedStorage*>(&storage));
    held->budget_->release({held->bytes_.data(), held->bytes_.size()});
  }

  const std::shared_ptr<MemoryBudget> budget_;
  const Bytes bytes_;
};

MemoryBudget::MemoryBudget(std::size_t limit, std::size_t loops)
    : small_(limit, loops), large_limit_(small_.limit() - small_.limit() / 8) {}

bool MemoryBudget::has_room(std::size_t amount, std::size_t wanted) const noexcept {
  if (wanted <= amount) return true;
  if (wanted > small) return has_large_room(amount > small ? amount : 0, wanted);
  return small_.has_room(std::min(large_.load(std::memory_order_relaxed), large_limit_) + wanted - amount);
}

bool MemoryBudget::has_large_room(std::size_t amount, std::size_t wanted) const noexcept {
  // A route may allow a body that is larger than the budget. It would never fit, so no buffer needs more than
  // half of the budget to be free.
  wanted = std::min(wanted, large_limit_ / 2);
  if (wanted <= amount) return true;
  const std::size_t total = large_.load(std::memory_order_relaxed) + wanted - amount;
  return total <= large_limit_ && small_.has_room(total);
}

void MemoryBudget::count(std::size_t before, std::size_t after) noexcept {
  const auto large_part = [](std::size_t amount) { return amount > small ? amount : 0; };
  const std::size_t large_change = large_part(after) - large_part(before);  // It may wrap around.
  const std::size_t small_change = after - before - large_change;
  if (large_change != 0) large_.fetch_add(large_change, std::memory_order_relaxed);
  if (small_change != 0) small_.add(static_cast<std::int64_t>(small_change));
}

MemoryBudget::Stripe& MemoryBudget::stripe_of(Range range) noexcept {
  return stripes_[(std::bit_cast<std::uintptr_t>(range.first) * 0x9e3779b97f4a7c15 >> 32) % stripes_.size()];
}

Bytes MemoryBudget::charge(const Bytes& bytes) { return charge(bytes, false).value_or(bytes); }
std::optional<Bytes> MemoryBudget::try_charge(const Bytes& bytes) { return charge(bytes, true); }

std::optional<Bytes> MemoryBudget::charge(const Bytes& bytes, bool needs_room) {
  auto held = std::make_unique<ChargedStorage>(shared_from_this(), bytes);
  const Range range(bytes.data(), bytes.size());
  Stripe& stripe = stripe_of(range);
  const std::lock_guard lock(stripe.mutex);
  if (needs_room && !has_large_room(0, bytes.size()) && !stripe.holders.contains(range)) return std::nullopt;
  if (stripe.holders[range]++ == 0) large_.fetch_add(bytes.size(), std::memory_order_relaxed);
  return io::Buffer::adopt(*held.release(), bytes);
}

void MemoryBudget::release(Range range) noexcept {
  Stripe& stripe = stripe_of(range);
  const std::lock_guard lock(stripe.mutex);
  const auto entry = stripe.holders.find(range);
  if (--entry->second > 0) return;
  stripe.holders.erase(entry);
  large_.fetch_sub(range.second, std::memory_order_relaxed);
  io::LargeBlocks::count_freed(range.second);
}

bool MemoryCharge::try_resize(std::size_t amount) noexcept {
  if (!budget_->has_room(amount_, amount)) {
    // The buffers that go on growing cannot use the blocks of those that are refused.
    if (amount > MemoryBudget::small) io::LargeBlocks::note_shortage();
    return false;
  }
  resize(amount);
  return true;
}

bool MemoryCharge::try_admit(std::size_t arrived, std::size_t length) noexcept {
  if (length <= MemoryBudget::small) return try_resize(arrived);
  if (is_under_way(arrived, length)) return try_resize(length);
  return budget_->has_room(amount_, length) && try_resize(arrived);
}

}  // namespace weft::http
