#include "loop/run_queue.hpp"

#include <algorithm>
#include <array>
#include <span>

namespace weft::detail {

class RunQueue::Locked {
 public:
  explicit Locked(RunQueue& queue) noexcept : queue_(queue), guard_(queue.lock_) {}
  Locked(const Locked&) = delete;
  Locked& operator=(const Locked&) = delete;
  ~Locked() { queue_.size_.store(queue_.ring_.size(), std::memory_order_relaxed); }

 private:
  RunQueue& queue_;
  ext::BiasedGuard guard_;
};

inline void RunQueue::append(ext::Runnable& work) noexcept {
  if (ring_.full()) [[unlikely]]
    ring_.set_capacity(2 * ring_.capacity());
  ring_.push_back({&work, pushes()});
}

void RunQueue::push_late(ext::Runnable& work) noexcept {
  count_push();
  favour_oldest();
  const Locked locked(*this);
  if (ext::Runnable* const newest = empty_next()) append(*newest);
  append(work);
}

void RunQueue::displace_next(ext::Runnable& work) noexcept {
  count_push();
  const Locked locked(*this);
  if (ext::Runnable* const displaced = next_.load(std::memory_order_relaxed)) append(*displaced);
  next_.store(&work, std::memory_order_relaxed);
}

void RunQueue::hasten(const ext::Runnable& work, std::size_t depth) noexcept {
  if (size_.load(std::memory_order_relaxed) < 2 || next_.load(std::memory_order_relaxed) == &work) return;
  const Locked locked(*this);
  const auto end = ring_.rbegin() + static_cast<std::ptrdiff_t>(std::min(depth, ring_.size()));
  const auto found =
      std::find_if(ring_.rbegin(), end, [&](const Entry& entry) { return entry.work == &work; });
  if (found != end) std::swap(found->work, ring_.back().work);
}

ext::Runnable* RunQueue::pop_slow() noexcept {
  const bool oldest = until_oldest_ < 0;
  if (oldest) until_oldest_ = newest_in_a_row;
  if (size_.load(std::memory_order_relaxed) != 0) {
    const Locked locked(*this);
    if (!ring_.empty()) {
      ext::Runnable* const work = (oldest ? ring_.front() : ring_.back()).work;
      oldest ? ring_.pop_front() : ring_.pop_back();
      return work;
    }
  }
  return next_.load(std::memory_order_relaxed) == nullptr ? nullptr : take_next();
}

bool RunQueue::steal_from(RunQueue& victim, std::uint64_t earlier) noexcept {
  std::array<ext::Runnable*, least_capacity> loot;  // NOLINT(cppcoreguidelines-pro-type-member-init)
  std::size_t count = 0;
  if (victim.size_.load(std::memory_order_relaxed) != 0) {
    const Locked locked(victim);
    if (!victim.ring_.empty() && victim.ring_.front().pushes <= earlier) {
      for (const std::size_t half = std::min((victim.ring_.size() + 1) / 2, loot.size()); count < half;
           ++count) {
        loot[count] = victim.ring_.front().work;
        victim.ring_.pop_front();
      }
    }
  } else if (victim.pushes() == earlier) {
    loot[0] = victim.take_next();
    count = loot[0] != nullptr ? 1 : 0;
  }
  for (ext::Runnable* work : std::span(loot.data(), count)) push(*work);
  return count != 0;
}

void RunQueue::shrink() noexcept {
  const Locked locked(*this);
  if (ring_.empty() && ring_.capacity() > 64 * least_capacity) ring_.set_capacity(least_capacity);
}

}  // namespace weft::detail
