// What `stats` and `dump` learn of actors.
#pragma once

#include <weft/actor/options.hpp>
#include <weft/ext/function_ref.hpp>
#include <weft/metrics.hpp>

#include "actor/census.hpp"

namespace weft {
struct ActorInfo;
}

namespace weft::actor_detail {

inline constexpr const char* awaited_room = "room in a mailbox";

/// Calls `visit` for each of the shard's actors, under no lock that a loop takes. It may block. Any thread.
void survey(Shard& shard, ext::FunctionRef<void(ActorInfo&)> visit);

/// Moves `Shard::unsurveyed` on. Under the shard's lock.
void pass_over(Shard& shard) noexcept;

/// Any thread. The counts are of one moment only under the cell's lock.
ActorStats stats_of(const Cell& cell) noexcept;

const metrics::Counter& overdrafts();
const metrics::Counter& dead_letters();

}  // namespace weft::actor_detail
