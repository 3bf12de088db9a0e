// The deadlock detector.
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

#include <weft/actor/detail/ask.hpp>

namespace weft::actor_detail {

/// Publishes that `actor` can do nothing until `wait` is over.
inline void publish(Cell& actor, Wait& wait) noexcept { actor.waits_for.store(&wait); }

/// Withdraws the edge, once no searcher is looking at it.
void retract(Cell& actor) noexcept;

/// Looks for a cycle through the published wait of `actor` for `target`, and breaks it with an overdraft if
/// it can. Otherwise it returns a `Deadlock`, and the caller must end that wait with it.
std::exception_ptr break_cycle(Cell& actor, Cell& target) noexcept;

/// An edge for as long as it lives. A null actor is a caller that blocks none.
class Blocked {
 public:
  /// Call it from the actor's frame.
  Blocked(Cell* actor, Wait& wait, Cell& target) noexcept;
  Blocked(const Blocked&) = delete;
  Blocked& operator=(const Blocked&) = delete;
  ~Blocked() {
    if (actor_ != nullptr) retract(*actor_);
  }

  std::exception_ptr check() const noexcept {
    return actor_ != nullptr ? break_cycle(*actor_, target_) : nullptr;
  }

 private:
  Cell* actor_;
  Cell& target_;
};

}  // namespace weft::actor_detail
