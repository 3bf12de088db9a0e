#pragma once

#include <span>

#include <weft/actor/any_actor.hpp>
#include <weft/future.hpp>

namespace weft::actor_detail {

/// A message that any actor takes, with no handler. It tells that the messages before it have been handled.
struct Barrier {
  Promise<> passed;
};

/// Ends the actors that remain when a runtime ends. If that is not `orderly`, it kills them.
void stop_all(std::span<const AnyActor> oldest_first, bool orderly) noexcept;

}  // namespace weft::actor_detail
