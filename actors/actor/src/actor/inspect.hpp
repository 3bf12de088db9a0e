// What `stats` and `dump` learn of actors.
#pragma once

#include <cstdint>
#include <span>
#include <string>

#include <weft/actor/options.hpp>
#include <weft/ext/function_ref.hpp>
#include <weft/metrics.hpp>

#include "actor/actor_list.hpp"

namespace weft {
struct Dump;
struct Stats;
}  // namespace weft

namespace weft::actor_detail {

inline constexpr const char* awaited_room = "room in a mailbox";

// The inspection hooks of `ext::Service`. Each walks every actor, and may block. Any thread.
void add_actor_stats(std::span<ActorList> lists, Stats& stats, std::size_t top,
                     ext::FunctionRef<double(std::uintptr_t)> load_of);
void add_actors(std::span<ActorList> lists, Dump& dump);
std::string actor_label(std::span<ActorList> lists, std::uintptr_t id);

/// Moves `ActorList::next_to_describe` on. Under the list's lock.
void advance_description(ActorList& list) noexcept;

/// Any thread. The counts are of one moment only under the cell's lock.
ActorStats stats_of(const ActorCell& cell) noexcept;

const metrics::Counter& overdrafts();
const metrics::Counter& dead_letters();

}  // namespace weft::actor_detail
