// Waits for actors.
//
// Each is a known wait of the core's wait graph, which finds every cycle, but not at once. Cycles of handlers
// alone are routine, as between a manager and its workers, so they have a shortcut.
//
// An actor whose handler waits for another actor publishes that wait as an edge, and then follows the edges
// from its target. Publishing and the first look are sequentially consistent, and later looks take each
// cell's lock, so the last actor to join a cycle sees all of it. Mostly the target waits for nothing, and one
// load ends the search.
//
// Edges come and go during the walk, so a cycle is only a suspicion. It is checked again, backwards: whoever
// waits for the searcher cannot move, nor then can whoever waits for that one, and so on round to the
// searcher. That check and the remedy share one lock, so that two searchers do not both act on one cycle.
#pragma once

#include <exception>

#include <weft/ext/known_wait.hpp>

#include "actor/activation.hpp"

namespace weft::actor_detail {

/// Publishes that `actor` can do nothing until `wait` is over. Call it on the thread of the actor's
/// activation.
inline void publish(ActorCell& actor, Wait& wait) noexcept {
  actor.activation->wait = &wait;
  actor.waiting.store(true);
}

/// Withdraws the edge, once no searcher is looking at it.
inline void retract(ActorCell& actor) noexcept {
  const ext::BiasedGuard guard(actor.lock);
  actor.waiting.store(false, std::memory_order_relaxed);
}

/// If `wait`, for `target`, is the edge of `actor` and lies on a cycle, breaks that with an overdraft if it
/// can. Otherwise it returns a `Deadlock`, and the caller must end the wait with it.
std::exception_ptr break_cycle(ActorCell& actor, Wait& wait, ActorCell& target) noexcept;

/// Calls `park`, which waits until `wait` is over. If the caller is the handler of `actor`, which may be
/// null, that is the actor's edge meanwhile, and this may throw `Deadlock` in place of the call.
void wait_as(ActorCell* actor, Wait& wait, ActorCell& target, ext::FunctionRef<void()> park);

/// Shows a wait for an actor to the wait graph.
class ActorWait : public ext::KnownWait {
 public:
  explicit ActorWait(Wait& wait) noexcept : wait_(wait) {}

 protected:
  void find_parties(ext::Parties& parties) noexcept final;
  bool overdraw() noexcept override;

  Wait& wait_;
};

/// The same for a `Sender`.
class RoomWait final : public ActorWait {
 public:
  explicit RoomWait(Sender& sender) noexcept : ActorWait(sender) {}

 private:
  bool overdraw() noexcept override;
  bool is_backpressure() const noexcept override { return true; }
  void overdue() noexcept override;
};

}  // namespace weft::actor_detail
