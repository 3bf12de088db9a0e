// What keeps an idle timeout from stopping an actor between its lookup in a `Registry` and the send that
// follows.
#pragma once

#include <weft/actor/any_actor.hpp>

namespace weft::actor_detail {

/// For one idle timeout from now, and a second at least, the actor is not idle while it has a reference
/// besides those of its registry and its supervisor. False if it has stopped already. Any thread.
bool lease(const AnyActor& actor) noexcept;

/// While it lives, each actor that this thread spawns begins with a lease.
struct LeasedSpawns {
  LeasedSpawns() noexcept;
  LeasedSpawns(const LeasedSpawns&) = delete;
  LeasedSpawns& operator=(const LeasedSpawns&) = delete;
  ~LeasedSpawns();
};

}  // namespace weft::actor_detail
