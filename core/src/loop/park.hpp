// The way from one fiber to the next. Every wait takes it, so it is inlined into each.
#pragma once

#include <algorithm>
#include <utility>

#include "loop/loop.hpp"

namespace weft::ext {

/// Charges the last dispatch to the slice, and refills the budget.
inline bool Loop::slice_continues() noexcept {
  slice_left_ -= dispatch_budget + 1 - std::exchange(detail::local.budget, dispatch_budget);
  if (slice_left_ > 0 && detail::local.budget_floor.load(std::memory_order_relaxed) == 0) [[likely]]
    return true;
  return detail::simulation != nullptr && simulated_slice_continues();
}

// Each look takes the inbox's cache line from a thread that is posting. What is posted goes to the back of
// the ready queue, so while that is long, looking only now and then at most doubles its wait.
inline bool Loop::inbox_calls() const noexcept {
  constexpr std::size_t stride = 32;
  return (ready_.size() < stride || dispatches_ % stride == 0) && !inbox_.empty();
}

// The two queues share the loop in proportion to their lengths, as if they were one. With equal turns, work
// in one that makes two pieces in the other would pile those up without end. But a few actors do keep pace
// with a few more fibers, which mostly are the senders that wait for them.
inline bool Loop::stealable_turn() noexcept {
  constexpr std::ptrdiff_t few = 256;
  const auto stealable = static_cast<std::ptrdiff_t>(stealable_.size());
  auto ready = static_cast<std::ptrdiff_t>(ready_.size());
  if (ready <= few) ready = std::min(ready, stealable);
  const bool its_turn = owed_to_stealable_ > 0;
  owed_to_stealable_ =
      std::clamp(owed_to_stealable_ + (its_turn ? -ready : stealable), -ready, 2 * stealable);
  return its_turn;
}

// So many stacks do not fit in the cache, and each switch would wait for memory.
[[gnu::always_inline]] inline void Loop::prefetch_next_fiber() const noexcept {
  constexpr std::size_t many = 128;
  if (ready_.size() < many || ready_.front()->run != nullptr) return;
  __builtin_prefetch(ready_.front()->next);
  static_cast<const detail::Fiber*>(ready_.front())->prefetch();
}

[[gnu::always_inline]] inline void Loop::park() noexcept {
  detail::Fiber& self = *detail::local.fiber;
  Strand* const strand = detail::local.strand;
  if (strand != nullptr) strand->suspending();
  self.parked = strand;
  detail::local.strand = nullptr;

  // If the driver would only switch to another fiber, go there directly.
  const Runnable* const first = ready_.front();
  detail::Fiber* next = nullptr;
  if (first != nullptr && first->run == nullptr && phase_ == Phase::tasks && !ticks_pending_ &&
      !inbox_calls() && (stealable_.empty() || owed_to_stealable_ <= 0) && slice_continues()) {
    if (!stealable_.empty()) stealable_turn();
    ++dispatches_;
    next = static_cast<detail::Fiber*>(ready_.pop());
    prefetch_next_fiber();
  } else {
    next = std::exchange(idle_, static_cast<detail::Fiber*>(idle_->next));
    --idle_count_;
  }
  if (next != &self) next->enter();
  self.parked = nullptr;
  std::atomic_signal_fence(std::memory_order_seq_cst);  // See `inspect/pulse.hpp`.
  if (detail::local.watched.load(std::memory_order_relaxed)) [[unlikely]]
    detail::work_begins(strand != nullptr ? &strand->work() : nullptr);
  detail::local.strand = strand;
}

}  // namespace weft::ext
