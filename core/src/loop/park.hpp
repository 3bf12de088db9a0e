// The way from one fiber to the next. Every wait takes it, so it is inlined into each.
#pragma once

#include <cassert>
#include <utility>

#include "loop/loop.hpp"

namespace weft::ext {

/// Null if the slice is over.
[[gnu::always_inline]] inline Runnable* Loop::next_task() noexcept {
  if (!slice_.continues()) [[unlikely]]
    return nullptr;
  if (Runnable* const work = queue_.pop_recent()) return work;
  // Each look takes the inbox's cache line from a thread that is posting. What is posted goes to the back of
  // the queue, so while that is long, looking only now and then at most doubles its wait.
  constexpr std::size_t stride = 32;
  if ((queue_.pinned().size() < stride || ++dispatches_ % stride == 0) && !inbox_.empty()) [[unlikely]]
    empty_inbox();
  return queue_.pop();
}

// So many stacks do not fit in the cache, and each switch would wait for memory.
[[gnu::always_inline]] inline void Loop::prefetch_next_fiber() const noexcept {
  constexpr std::size_t many = 128;
  const detail::Fifo& pinned = queue_.pinned();
  if (pinned.size() < many || pinned.front()->run != nullptr) return;
  __builtin_prefetch(pinned.front()->next);
  static_cast<const detail::Fiber*>(pinned.front())->prefetch();
}

inline detail::Fiber& Loop::take_driver() noexcept {
  --idle_count_;
  return *std::exchange(idle_, static_cast<detail::Fiber*>(idle_->next));
}

inline void Loop::keep_driver(detail::Fiber& driver) noexcept {
  driver.next = std::exchange(idle_, &driver);
  if (++idle_count_ == 2 * idle_drivers_kept) [[unlikely]]
    plan_trim();
}

inline void Loop::resume_run_context(RunContext* run_context) noexcept {
  if (detail::local.is_inspected()) [[unlikely]]
    detail::work_begins(run_context != nullptr ? &run_context->work() : nullptr);
  detail::local.run_context = run_context;
}

[[gnu::always_inline]] inline void Loop::park() noexcept {
  assert(detail::local.loop == this && !BiasedLock::any_held_by_bias());
  detail::Fiber& self = *detail::local.fiber;
  RunContext* const run_context = detail::local.run_context;
  if (run_context != nullptr) run_context->suspending();
  self.parked = run_context;
  detail::local.run_context = nullptr;

  detail::Fiber* next = nullptr;
  if (call_ != nullptr) [[unlikely]] {
    next = &detach_caller();
  } else if (Runnable* const work = phase_ == Phase::tasks && !ticks_pending_ ? next_task() : nullptr;
             work != nullptr && work->run == nullptr) {
    // A driver would only switch to this fiber, so go there directly.
    next = static_cast<detail::Fiber*>(work);
    prefetch_next_fiber();
  } else {
    chosen_ = work;
    next = &take_driver();
  }
  if (next != &self) next->enter();
  self.parked = nullptr;
  std::atomic_signal_fence(std::memory_order_seq_cst);  // See `loop/probe.hpp`.
  resume_run_context(run_context);
}

}  // namespace weft::ext
