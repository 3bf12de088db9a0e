// A loop's phases, and the choice of what runs next.
#include <algorithm>

#include <weft/context.hpp>
#include <weft/waiter.hpp>

#include "loop/loop.hpp"
#include "loop/park.hpp"
#include "loop/scheduler.hpp"

namespace weft::ext {

using detail::Fiber;
using detail::local;
using detail::Pace;

void Loop::drive(void* self) noexcept {
  Loop& loop = *static_cast<Loop*>(self);
  while (!loop.ending_) loop.step();
  loop.thread_stack_->enter();
}

void Loop::step() noexcept {
  if (ticks_pending_) {
    if (Runnable* tick = next_tick()) tick->run(*tick);
    return;
  }
  if (phase_ == Phase::tasks) return run_tasks();
  local.budget = dispatch_budget;
  if (Runnable* work = batch_.pop()) return work->run(*work);
  if (Alarm* alarm = wheel_.pop_due()) {
    if (alarm->referenced_) --references_;
    return alarm->function_(*alarm);
  }
  // The destructors of context values are users' code, so this is a step of its own.
  if (local.spare_context != nullptr) return detail::flush_spare_context();
  next_phase();
}

void Loop::next_phase() noexcept {
  switch (phase_) {
    case Phase::timers: return begin_batch(Phase::flush, flushes_);
    case Phase::flush: poll(); return begin_batch(Phase::io, io_);
    case Phase::io: phase_ = Phase::tasks; return begin_slice();
    case Phase::tasks:
      local.budget_floor.store(0, std::memory_order_relaxed);
      return begin_batch(Phase::immediates, immediates_);
    case Phase::immediates: return begin_batch(Phase::close, closing_);
    case Phase::close:
      phase_ = Phase::timers;
      if (wheel_.in_use()) wheel_.advance(now());
      return;
  }
}

void Loop::begin_batch(Phase phase, detail::Fifo& queue) noexcept {
  phase_ = phase;
  batch_.append(queue);
}

void Loop::schedule(Runnable& work, Queue queue) noexcept {
  switch (queue) {
    case Queue::task: return ready_.push(work);
    case Queue::io: return io_.push(work);
    case Queue::immediate: return immediates_.push(work);
    case Queue::close: return closing_.push(work);
    case Queue::flush: return flushes_.push(work);
    case Queue::tick:
    case Queue::microtask:
      ticks_pending_ = true;
      return (queue == Queue::tick ? ticks_ : microtasks_).push(work);
  }
}

// As in Node, a tick that is queued by a microtask waits for the other microtasks.
Runnable* Loop::next_tick() noexcept {
  in_microtasks_ = !microtasks_.empty() && (in_microtasks_ || ticks_.empty());
  Runnable* const tick = (in_microtasks_ ? microtasks_ : ticks_).pop();
  ticks_pending_ = tick != nullptr;
  return tick;
}

void Loop::begin_slice() noexcept {
  slices_.store(slices_.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
  local.budget_floor.store(0, std::memory_order_relaxed);
  slice_left_ = slice_budget;
  slice_began_ = time_next_slice_ ? detail::own_time() : never;
  if (detail::simulation != nullptr) {
    slice_left_ = 0;
    simulated_slice_left_ = detail::simulation->shorten(slice_budget);
  }
  if (!ready_.empty() || !inbox_.empty()) watch();
}

// A simulated slice looks spent at every dispatch, which brings each one here at no cost to real loops.
bool Loop::simulated_slice_continues() noexcept {
  simulated_slice_left_ += std::exchange(slice_left_, 0);
  detail::simulation->interleave();
  local.budget = detail::simulation->shorten(dispatch_budget);
  if (simulated_slice_left_ < 0) return false;
  simulated_slice_left_ += dispatch_budget - local.budget;
  return true;
}

inline Runnable* Loop::next_task() noexcept {
  if (inbox_calls()) [[unlikely]]
    empty_inbox();
  if (ready_.empty() || (!stealable_.empty() && stealable_turn())) {
    if (Runnable* work = stealable_.pop()) return work;
  }
  ++dispatches_;
  return ready_.pop();
}

// Only a slice that follows a long or a quick one is timed, so most turns read no clock.
void Loop::end_slice() noexcept {
  const int operations = slice_budget - slice_left_;
  const Pace pace =
      slice_began_ != never ? detail::pace_of(operations, detail::own_time() - slice_began_) : Pace::slow;
  if (pace != pace_.load(std::memory_order_relaxed)) pace_.store(pace, std::memory_order_relaxed);
  const bool lengthy = detail::simulation == nullptr && operations >= dispatch_budget / 2;
  time_next_slice_ = lengthy || pace == Pace::chatty;
  if (detail::simulation == nullptr) tact_.count(operations);
  if (lengthy && victim_ != nullptr) review_loot();
  next_phase();
}

void Loop::run_tasks() noexcept {
  while (!ticks_pending_) {
    if (!slice_continues()) [[unlikely]] {
      stealable_.favour_oldest();
      return end_slice();
    }
    Runnable* const work = next_task();
    if (work == nullptr) return end_slice();
    if (work->run != nullptr) {
      work->run(*work);
    } else {
      Fiber& self = *local.fiber;
      self.next = std::exchange(idle_, &self);
      if (++idle_count_ == 2 * idle_drivers_kept) [[unlikely]]
        plan_trim();
      static_cast<Fiber*>(work)->enter();
      if (phase_ != Phase::tasks) return;
    }
  }
}

void Loop::empty_inbox() noexcept {
  crossed_threads_ = true;
  for (Runnable* next = inbox_.take(); next != nullptr;) {
    Runnable& work = *std::exchange(next, next->next);
    if (work.run == nullptr) {
      static_cast<Waiter&>(work).wake_here();
    } else {
      ready_.push(work);
    }
  }
  watch();
}

inline void Loop::schedule_stealable_quickly(Runnable& work, Turn turn) noexcept {
  if (turn == Turn::later || !watched_.load(std::memory_order_relaxed) || !stealable_.try_push(work))
    return schedule_stealable(work, turn);
  if (turn != Turn::handoff) scheduler_.offer_work();
}

[[gnu::noinline]] void Loop::schedule_stealable(Runnable& work, Turn turn) noexcept {
  if (turn == Turn::later) {
    stealable_.push_late(work);
  } else {
    stealable_.push(work);
  }
  watch();
  if (turn != Turn::handoff) scheduler_.offer_work();
}

inline void Loop::watch() noexcept {
  if (watched_.load(std::memory_order_relaxed)) [[likely]]
    return;
  watched_.store(true);
  scheduler_.monitor().notice();
}

void Loop::end_slice_if_long() noexcept {
  constexpr int above_any_budget = 1 << 20;
  const std::uint32_t slices = slices_.load(std::memory_order_relaxed);
  if (std::exchange(slices_seen_, slices) != slices) return;
  const bool stuck = budget_floor_->exchange(above_any_budget, std::memory_order_relaxed) != 0;
  if (stuck) pace_.store(Pace::slow, std::memory_order_relaxed);
}

void schedule_stealable(Loop& near, Runnable& work, Turn turn) noexcept {
  if (local.loop != nullptr && &local.loop->scheduler() == &near.scheduler()) [[likely]] {
    local.loop->schedule_stealable_quickly(work, turn);
  } else {
    near.scheduler().inject(work);
  }
}

}  // namespace weft::ext
