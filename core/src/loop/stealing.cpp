// How stealable work moves between loops.
#include <cassert>

#include "loop/loop.hpp"
#include "loop/scheduler.hpp"

namespace weft::ext {

using detail::local;

void schedule_stealable(Loop& near, Runnable& work, QueuePosition position) noexcept {
  if (local.runtime == &near.scheduler()) [[likely]] {
    position == QueuePosition::next ? schedule_stealable(work) : local.loop->offer(work, position);
  } else {
    near.scheduler().inject(near, work,
                            position == QueuePosition::background ? Priority::background : Priority::normal);
  }
}

void schedule_stealable(Runnable& work) noexcept { local.loop->schedule_stealable(work); }

inline void Loop::schedule_stealable(Runnable& work) noexcept {
  if (may_wake_thief_ || !monitored_.load(std::memory_order_relaxed)) [[unlikely]]
    return offer(work, QueuePosition::next);
  queue_.push_recent(work);
}

[[gnu::noinline]] void Loop::offer(Runnable& work, QueuePosition position) noexcept {
  assert(local.loop == this);
  queue_.push_stealable(work, position);
  watch();
  if (position != QueuePosition::handoff) wake_thief();
}

/// Any thread.
void Loop::wake_thief() noexcept {
  if (!may_wake_thief_ || !steal_gate_.is_open()) return;
  // A simulation has no monitor to renew the rate limit, so its seed decides.
  if (detail::real_threads()) {
    may_wake_thief_ = false;
  } else if (detail::draw(2) == 0) {
    return;
  }
  scheduler_.wake_thief(*this);
}

void Loop::allow_waking_thief() noexcept {
  const bool allowed = scheduler_.options().loops > 1 && steal_gate_.is_open();
  if (may_wake_thief_ != allowed) may_wake_thief_ = allowed;
}

bool Loop::request_steal(Loop& victim) noexcept {
  if (!inbox_.asleep()) return false;
  steal_request_.store(&victim, std::memory_order_relaxed);
  return inbox_.wake_if_asleep();
}

void Loop::inject(detail::Fifo& work, Priority priority) noexcept {
  injector_.push(work, priority, [this] {
    if (inbox_.wake_if_asleep()) return;
    monitored_.store(true);
    scheduler_.monitor_ticker().notice_work();
    wake_thief();
  });
}

bool Loop::take_injected(Loop& from) noexcept {
  detail::Fifo normal;
  detail::Fifo background;
  from.injector_.take(normal, background);
  if (normal.empty() && background.empty()) return false;
  while (Runnable* const work = normal.pop())
    offer(*work, normal.empty() ? QueuePosition::handoff : QueuePosition::later);
  while (Runnable* const work = background.pop()) offer(*work, QueuePosition::background);
  crossed_threads_ = true;
  return true;
}

bool Loop::steal_from(Loop& victim, const detail::RunQueue::Mark& mark) noexcept {
  if (!victim.steal_gate_.is_open()) return false;
  if (!queue_.steal_from(victim.queue_, mark) && !(victim.has_injected() && take_injected(victim)))
    return false;
  crossed_threads_ = true;
  probe_.count_steal();
  if (std::exchange(victim_, &victim) != &victim) steal_trial_.begin(shared_progress(now()));
  steal_trial_.count_steal();
  // Each of the two may have enough for another thief.
  victim.allow_waking_thief();
  allow_waking_thief();
  watch();
  if (queue_.size() > 1) wake_thief();
  return true;
}

detail::Progress Loop::shared_progress(TimePoint present) const noexcept {
  return {present, slice_.operations() + victim_->slice_.operations(),
          static_cast<std::int64_t>(detail::bias.crossings)};
}

void Loop::review_stealing(TimePoint present) noexcept {
  steal_gate_.review({present, slice_.operations()});
  if (victim_ == nullptr || !steal_trial_.review_due(present)) [[likely]]
    return;
  if (!detail::real_threads()) return;
  const std::optional<double> rate = steal_trial_.review(shared_progress(present));
  // Of two loops that have stolen from each other, only one gives the work back.
  if (!steal_gate_.is_open()) victim_ = nullptr;
  if (victim_ == nullptr || !rate || victim_->steal_gate_.stealing_pays(present)) return;
  Loop& victim = *std::exchange(victim_, nullptr);
  victim.steal_gate_.close(*rate);
  victim.may_wake_thief_ = false;
  detail::Fifo stolen;
  queue_.drain_stealable(stolen);
  if (!stolen.empty()) victim.inject(stolen, Priority::normal);
}

void Loop::answer_steal_request() noexcept {
  Loop& caller = *steal_request_.exchange(nullptr, std::memory_order_relaxed);
  if (&caller != this && caller.stuck_) steal_from(caller, caller.queue_.mark());
}

void Loop::on_monitor_tick() noexcept {
  constexpr int above_any_budget = 1 << 20;
  const std::uint32_t slices = slices_.load(std::memory_order_relaxed);
  std::atomic<int>* const floor = budget_floor_.load(std::memory_order_acquire);
  const bool overruns = std::exchange(slices_seen_, slices) == slices && floor != nullptr;
  // A loop that has not even read the clock since the last tick is stuck.
  const bool stuck = overruns && floor->exchange(above_any_budget, std::memory_order_relaxed) != 0;
  if (stuck_ != stuck) stuck_ = stuck;
  if (stuck) steal_gate_.open();
  allow_waking_thief();
  if (!wants_thief(Priority::background) || scheduler_.wake_thief(*this) || !stuck) return;
  // No loop is idle, so the busy ones are asked to steal, a different one at each tick.
  const auto& loops = scheduler_.loops();
  loops[++last_asked_ % loops.size()]->steal_request_.store(this, std::memory_order_relaxed);
}

}  // namespace weft::ext
