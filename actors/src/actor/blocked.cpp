#include "actor/blocked.hpp"

#include <algorithm>
#include <chrono>

#include <weft/cancel.hpp>
#include <weft/ext/at_exit.hpp>
#include <weft/ext/direct_call.hpp>

namespace weft::actor_detail {

/// The wait of one of an actor's tasks. The actor's loop alone touches it.
struct TaskWait : ext::Link<TaskWait> {
  TaskWait(Wait& its_wait, Cell& its_target) noexcept
      : wait(its_wait), target(ext::Ref<Cell>::share(&its_target)) {}

  Wait& wait;
  const ext::Ref<Cell> target;  ///< Keeps it alive for searchers.
  const ext::Strand& strand = *ext::Strand::current();
  ext::Work& task = strand.work();
  CancelScope scope;
  std::exception_ptr deadlock;
};

namespace {

constexpr std::chrono::milliseconds soonest_review(10);
constexpr std::chrono::seconds latest_review(1);

bool joining(const Cell& actor) noexcept { return actor.activation != nullptr && actor.activation->joining; }

bool holds_up(const TaskWait& waiting, const Cell& actor) noexcept {
  if (waiting.strand.cancelled()) return false;
  constexpr int deepest = 64;  // Tasks may join each other in a ring.
  ext::Work* work = &waiting.task;
  for (int depth = 0; depth < deepest && work != nullptr && work != &actor; ++depth) work = work->joiner();
  return work == &actor;
}

void dismiss_delegate(Cell& actor, Extra& extra) noexcept {
  if (std::exchange(extra.delegate, nullptr) != nullptr) retract(actor);
}

/// Has the wait stand for the actor, and looks for a cycle through it. True if there was one.
bool appoint(Cell& actor, Extra& extra, TaskWait& waiting) noexcept {
  dismiss_delegate(actor, extra);
  actor.activation->before_waiting();
  extra.delegate = &waiting;
  waiting.wait.shielded = waiting.strand.shielded() || actor.activation->joining_shielded;
  publish(actor, waiting.wait);
  // An ask may have been forwarded since it began, so its first target says nothing.
  bool on_cycle = false;
  waiting.deadlock = break_cycle(actor, waiting.wait, actor, &on_cycle);
  if (waiting.deadlock) waiting.scope.cancel();
  return on_cycle;
}

void plan_review(Cell& actor, Extra& extra, std::chrono::nanoseconds period) noexcept {
  extra.review.actor = &actor;
  extra.review.period = period;
  extra.review.arm(now() + period);
}

bool several_wait(const Extra& extra) noexcept {
  return &extra.task_waits.front() != &extra.task_waits.back();
}

void expect_review(Cell& actor, Extra& extra) noexcept {
  if (several_wait(extra) && !extra.review.armed()) plan_review(actor, extra, soonest_review);
}

/// True if the wait now stands for the actor.
bool nominate(Cell& actor, Extra& extra, TaskWait& waiting) noexcept {
  if (!joining(actor) || !holds_up(waiting, actor)) return false;
  appoint(actor, extra, waiting);
  expect_review(actor, extra);
  return true;
}

void elect(Cell& actor, Extra& extra) noexcept {
  dismiss_delegate(actor, extra);
  if (joining(actor)) {
    for (TaskWait& waiting : extra.task_waits) {
      if (nominate(actor, extra, waiting)) return;
    }
  }
  extra.review.disarm();
}

/// Tries each wait in turn, and leaves in office one that is on a cycle.
void review(ext::Alarm& alarm) noexcept {
  const auto& self = static_cast<Extra::Review&>(alarm);
  Cell& actor = *self.actor;
  Extra& extra = *find_extra(actor);
  for (TaskWait& waiting : extra.task_waits) {
    if (&waiting != extra.delegate && holds_up(waiting, actor) && appoint(actor, extra, waiting)) {
      return plan_review(actor, extra, soonest_review);
    }
  }
  if (!several_wait(extra)) return;
  plan_review(actor, extra, std::min<std::chrono::nanoseconds>(2 * self.period, latest_review));
}

Extra& extra_for_task(Cell& actor) {
  if (Extra* const extra = actor.extra.load(std::memory_order_acquire)) return *extra;
  const ext::BiasedGuard guard(actor.lock);
  return extra_of(actor);
}

void wait_as_task(Cell& actor, Wait& wait, Cell& target, ext::FunctionRef<void()> park) {
  Extra& extra = extra_for_task(actor);
  TaskWait waiting(wait, target);
  const ext::AtExit leaving([&] {
    waiting.unlink();
    if (extra.delegate == &waiting) elect(actor, extra);
  });
  extra.task_waits.push_back(waiting);
  if (extra.delegate == nullptr) {
    nominate(actor, extra, waiting);
  } else {
    expect_review(actor, extra);
  }
  try {
    if (!waiting.deadlock) return park();
  } catch (const Cancelled&) {
    if (!waiting.scope.absorbs()) throw;
  }
  std::rethrow_exception(waiting.deadlock);
}

}  // namespace

Extra::Review::Review() noexcept : Alarm(&actor_detail::review) { set_referenced(false); }

void wait_as(Cell& actor, Wait& wait, Cell& target, ext::FunctionRef<void()> park) {
  wait.shielded = ext::Strand::current()->shielded();
  if (&ext::Strand::current()->work() != &actor) return wait_as_task(actor, wait, target, park);
  // An actor that is asking this one directly has no edge yet. It must have, for this wait to find a cycle.
  ext::Ref<Cell> kept;
  if (ext::in_direct_call() && !actor.activation->asked_by_task()) {
    kept = ext::Ref<Cell>::share(&target);
    ext::release_caller();
  }
  const ext::AtExit retracting([&] { retract(actor); });
  actor.activation->before_waiting();
  publish(actor, wait);
  if (const std::exception_ptr deadlock = break_cycle(actor, wait, target)) std::rethrow_exception(deadlock);
  park();
}

void Cell::joins_changed(const Work& joiner, bool begun) noexcept {
  if (&joiner == this) {
    activation->joining = begun;
    activation->joining_shielded = begun && ext::Strand::current()->shielded();
  }
  Extra* const more = extra.load(std::memory_order_acquire);
  if (more == nullptr || (more->delegate != nullptr && holds_up(*more->delegate, *this))) return;
  elect(*this, *more);
}

}  // namespace weft::actor_detail
