// The order in which a runtime stops the actors that remain at its end.
//
// An actor stops before those that it refers to. Not every reference can be found (see `references.hpp`), and
// an actor may also reach another through a global or a `Registry`. So the rest of the order is the one that
// most likely keeps such a receiver open:
//
// - Actors with an `on_stop` go first, because the others lose nothing by waiting.
// - So an actor that has no last message to send or pass on also outlasts a newer one that it refers to,
//   whose `on_stop` may call it back.
// - The actors of one class go together, and the class that has been in use longest goes last.
// - A reference that lies behind a pointer does not count if it is part of a cycle. One in a container that
// several actors share gives way first.
// - In a cycle, two actors of which one refers to the other go in that same order, and then newest first. So
//   the children that refer back to a parent go together.
// - A stuck actor goes alone, after all newer ones, whose end may free it, and before all older ones, which
//   its cleanup may need.
#pragma once

#include <compare>
#include <cstdint>
#include <span>
#include <vector>

#include <weft/actor/any_actor.hpp>

namespace weft::actor_detail {

struct StopStep {
  struct Rank {
    /// Stuck actors divide the list into sections, and each is a section too. This is where the section
    /// begins.
    std::uint32_t section = 0;
    bool has_on_stop = false;
    std::uint32_t class_order = 0;  ///< By the oldest actor of each class in the section.
    auto operator<=>(const Rank&) const = default;
  };

  /// The actor's own, or that of an actor that it refers to if that is higher.
  Rank rank;
  std::uint32_t depth = 0;  ///< The length of the chain of references that leads to that actor.
  auto operator<=>(const StopStep&) const = default;
};

/// A step for each actor. Those with a greater one stop earlier, and those with the same stop together.
std::vector<StopStep> plan_stops(std::span<const AnyActor> oldest_first);

}  // namespace weft::actor_detail
