#include "actor/blocked.hpp"

#include <weft/cancel.hpp>

namespace weft::actor_detail {

/// The wait of one of an actor's tasks. The actor's loop alone touches it.
struct TaskWait : ext::Link<TaskWait> {
  TaskWait(Wait& its_wait, Cell& its_target) noexcept
      : wait(its_wait), target(ext::Ref<Cell>::share(&its_target)) {}

  Wait& wait;
  const ext::Ref<Cell> target;
  const ext::Strand& strand = *ext::Strand::current();
  ext::Work& task = strand.work();
  CancelScope scope;
  std::exception_ptr deadlock;
};

namespace {

bool joining(const Cell& actor) noexcept { return actor.frame != nullptr && actor.frame->joining; }

bool holds_up(const TaskWait& waiting, const Cell& actor) noexcept {
  if (waiting.strand.cancelled()) return false;
  constexpr int deepest = 64;  // Tasks may join each other in a ring.
  ext::Work* work = &waiting.task;
  for (int depth = 0; depth < deepest && work != nullptr && work != &actor; ++depth) work = work->joiner();
  return work == &actor;
}

/// True if the wait now stands for the actor.
bool nominate(Cell& actor, Extra& extra, TaskWait& waiting) noexcept {
  if (!joining(actor) || waiting.deadlock || !holds_up(waiting, actor)) return false;
  actor.frame->before_waiting();
  extra.delegate = &waiting;
  publish(actor, waiting.wait);
  waiting.deadlock = break_cycle(actor, waiting.wait, *waiting.target);
  if (waiting.deadlock) waiting.scope.cancel();
  return true;
}

void elect(Cell& actor, Extra& extra) noexcept {
  if (std::exchange(extra.delegate, nullptr) != nullptr) retract(actor);
  if (!joining(actor)) return;
  for (TaskWait& waiting : extra.task_waits) {
    if (nominate(actor, extra, waiting)) return;
  }
}

Extra& extra_for_task(Cell& actor) {
  if (Extra* const extra = actor.extra.load(std::memory_order_acquire)) return *extra;
  const ext::BiasedGuard guard(actor.lock);
  return extra_of(actor);
}

void wait_as_task(Cell& actor, Wait& wait, Cell& target, ext::FunctionRef<void()> park) {
  struct Listed {
    ~Listed() {
      waiting.unlink();
      if (extra.delegate == &waiting) elect(actor, extra);
    }
    Cell& actor;
    Extra& extra;
    TaskWait waiting;
  } listed{actor, extra_for_task(actor), {wait, target}};

  TaskWait& waiting = listed.waiting;
  listed.extra.task_waits.push_back(waiting);
  if (listed.extra.delegate == nullptr) nominate(actor, listed.extra, waiting);
  try {
    if (!waiting.deadlock) return park();
  } catch (const Cancelled&) {
    if (!waiting.scope.absorbs()) throw;
  }
  std::rethrow_exception(waiting.deadlock);
}

}  // namespace

void wait_as(Cell& actor, Wait& wait, Cell& target, ext::FunctionRef<void()> park) {
  wait.shielded = ext::Strand::current()->shielded();
  if (&ext::Strand::current()->work() != &actor) return wait_as_task(actor, wait, target, park);
  struct Published {
    ~Published() { retract(actor); }
    Cell& actor;
  } const published{actor};
  actor.frame->before_waiting();
  publish(actor, wait);
  if (const std::exception_ptr deadlock = break_cycle(actor, wait, target)) std::rethrow_exception(deadlock);
  park();
}

void Cell::joins_changed(const Work& joiner, bool begun) noexcept {
  if (&joiner == this) frame->joining = begun;
  Extra* const more = extra.load(std::memory_order_acquire);
  if (more == nullptr || (more->delegate != nullptr && holds_up(*more->delegate, *this))) return;
  elect(*this, *more);
}

}  // namespace weft::actor_detail
