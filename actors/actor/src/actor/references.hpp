// Which actors refer to which, for the order in which a runtime stops them.
//
// C++ cannot list what an object owns, and recording each copy and move of a reference would slow every
// message. So this looks for actors' addresses in memory, as a conservative garbage collector does:
//
// - in an actor's object, and in the items of each member that is laid out as a vector or a deque;
// - if the actor may send a last message, also in each small block that a member points to, and in the blocks
//   of the same size that are linked to that one. These are the targets of smart pointers, the captures of
//   functions, and the nodes of maps, sets and lists;
// - for such an actor, also in the standard containers and shared objects that lie in any of these, to a
//   depth of `nested_containers`.
//
// It follows no other pointer, because a false reference is as bad as a missed one: it may stop a receiver
// before its sender. Unused bytes hold old pointers, and a few steps along those or into the runtime reach
// every actor. A container is safe to follow, since its layout tells it from an old pointer.
#pragma once

#include <cstddef>
#include <span>
#include <utility>
#include <vector>

#include <weft/actor/any_actor.hpp>

namespace weft::actor_detail {

/// The index of an actor, and that of an actor that it refers to. A container that several actors share has
/// an index too, after those of the actors, so that it takes one reference for each holder and each item.
using Reference = std::pair<std::size_t, std::size_t>;

struct ReferenceGraph {
  /// In members and vectors. A supervised actor refers to its supervisor, and not the other way.
  std::vector<Reference> direct;
  /// Less certain: those behind pointers, and the direct ones of actors that may be sent a last message only
  /// through those.
  std::vector<Reference> indirect;
  /// The least binding: from actors to shared containers. Those from such a container count as direct.
  std::vector<Reference> shared;
  /// For each actor, whether it has an `on_stop` or may be sent a message by one, through direct references.
  std::vector<bool> may_send;
  std::size_t shared_containers = 0;
};

/// How many containers in containers are read below a member's own. The limit also ends a search that an old
/// pointer has led in a circle.
inline constexpr int nested_containers = 4;

/// A runtime may end with millions of actors, which must not stall its loop.
inline constexpr std::size_t actors_between_yields = 4096;

/// Any thread. It may yield.
ReferenceGraph find_references(std::span<const AnyActor> actors);

}  // namespace weft::actor_detail
