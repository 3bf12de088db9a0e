// The way from one fiber to the next. Every wait takes it, so it is inlined into each.
#pragma once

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
      !inbox_calls() && stealable_.empty() && slice_continues()) {
    ++dispatches_;
    next = static_cast<detail::Fiber*>(ready_.pop());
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
