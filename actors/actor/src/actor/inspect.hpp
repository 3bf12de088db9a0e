// What `stats` and `dump` learn of actors.
#pragma once

#include <weft/actor/options.hpp>
#include <weft/ext/function_ref.hpp>
#include <weft/metrics.hpp>

#include "actor/actor_list.hpp"

namespace weft {
struct ActorInfo;
}

namespace weft::actor_detail {

inline constexpr const char* awaited_room = "room in a mailbox";

/// Calls `visit` for each of the list's actors, under no lock that a loop takes. It may block. Any thread.
void describe_actors(ActorList& list, ext::FunctionRef<void(ActorInfo&)> visit);

/// Moves `ActorList::next_to_describe` on. Under the list's lock.
void advance_description(ActorList& list) noexcept;

/// Any thread. The counts are of one moment only under the cell's lock.
ActorStats stats_of(const ActorCell& cell) noexcept;

const metrics::Counter& overdrafts();
const metrics::Counter& dead_letters();

}  // namespace weft::actor_detail
