// A loop's phases, and the choice of what runs next.
#include <cassert>

#include <weft/context.hpp>
#include <weft/waiter.hpp>

#include "loop/loop.hpp"
#include "loop/park.hpp"
#include "loop/scheduler.hpp"

namespace weft::ext {

using detail::Fiber;
using detail::local;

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
  local.budget = detail::tuning::fixed_budget;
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
    case Phase::io: return begin_slice();
    case Phase::tasks: return begin_batch(Phase::immediates, immediates_);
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
  assert(local.loop == this);
  switch (queue) {
    case Queue::task: return queue_.push_pinned(work);
    case Queue::background: return queue_.push_pinned(work, Priority::background);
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
  if (!inbox_.empty()) empty_inbox();
  if (!queue_.has_normal() && !queue_.has_background()) {
    slice_.skip();
    return begin_batch(Phase::immediates, immediates_);
  }
  phase_ = Phase::tasks;
  watch();
  const TimePoint present = now();
  review_stealing(present);
  thief_is_waiting_ = slice_.expired() && steal_gate_.is_open() && scheduler_.has_sleeper(*this);
  shares_work_ = thief_is_waiting_ && slice_.operations_are_slow() && queue_.pinned().size() > 1;
  queue_.begin_slice(slice_.begin(present, queue_.has_normal(), queue_.has_background()));
}

void Loop::end_slice() noexcept {
  shares_work_ = false;
  slice_.end();
  queue_.end_slice();
  slice_.another_follows(queue_.has_normal()) ? begin_slice() : next_phase();
}

void Loop::run_tasks() noexcept {
  for (Runnable* work = std::exchange(chosen_, nullptr); !ticks_pending_;) {
    if (work == nullptr) work = next_task();
    if (work == nullptr) return end_slice();
    if (work->run != nullptr) {
      work->run(*work);
      work = nullptr;
    } else {
      keep_driver(*local.fiber);
      static_cast<Fiber*>(work)->enter();
      if (phase_ != Phase::tasks) return;
      work = std::exchange(chosen_, nullptr);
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
      queue_.push_pinned(work);
    }
    if (phase_ == Phase::tasks) queue_.count_arrival();
  }
}

void Loop::watch() noexcept {
  if (monitored_.load(std::memory_order_relaxed)) [[likely]]
    return;
  monitored_.store(true);
  scheduler_.monitor_ticker().notice_work();
}

}  // namespace weft::ext
