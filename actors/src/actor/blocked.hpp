// Which waits hold up an actor.
//
// That of a handler always does. That of one of the actor's tasks does while the handler is joining the task,
// directly or through others. The handler needs all such waits to end, so it is enough that one at a time
// stands for it in the graph: the others get their turn as those before them end. In case the first cannot
// end without them, a slow timer tries them all.
#pragma once

#include <exception>

#include <weft/ext/function_ref.hpp>

#include "actor/waits.hpp"

namespace weft::actor_detail {

/// Calls `park`, which waits until `wait` is over, with that as an edge of the graph whenever it holds up
/// `actor`, the caller's. Throws `Deadlock`, without the call or by cancelling it.
void wait_as(Cell& actor, Wait& wait, Cell& target, ext::FunctionRef<void()> park);

/// The same for a caller that may belong to no actor.
inline void wait_as(Cell* actor, Wait& wait, Cell& target, ext::FunctionRef<void()> park) {
  actor != nullptr ? wait_as(*actor, wait, target, park) : park();
}

}  // namespace weft::actor_detail
