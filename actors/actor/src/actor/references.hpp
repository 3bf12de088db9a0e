// Which actors refer to which, for the order in which a runtime stops them.
//
// C++ cannot list what an object owns, and recording each copy and move of a reference would slow every
// message. So this looks for actors' addresses in an actor's object, as a conservative garbage collector
// does, and in the items of each member that is laid out as a `std::vector`. It does not find a reference
// that lies deeper.
#pragma once

#include <cstddef>
#include <span>
#include <utility>
#include <vector>

#include <weft/actor/any_actor.hpp>

namespace weft::actor_detail {

/// The index of an actor, and that of an actor that it refers to.
using Reference = std::pair<std::size_t, std::size_t>;

/// In the order of their holders. A supervised actor refers to its supervisor, and not the other way. Any
/// thread.
std::vector<Reference> find_references(std::span<const AnyActor> actors);

}  // namespace weft::actor_detail
