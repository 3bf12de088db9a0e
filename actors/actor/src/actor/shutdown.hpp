#pragma once

#include <span>

#include <weft/actor/any_actor.hpp>

namespace weft::actor_detail {

/// Ends the actors that remain when a runtime ends. If that is not `orderly`, it kills them.
void stop_all(std::span<const AnyActor> oldest_first, bool orderly) noexcept;

}  // namespace weft::actor_detail
