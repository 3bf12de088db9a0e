#pragma once

#include "actor/frame.hpp"

namespace weft::actor_detail {

/// Starts the idle timeout of an actor that has just run out of messages. True if that took leaving the lock.
bool set_idle_timer(Cell& cell, Extra& extra, ext::BiasedGuard& guard) noexcept;

}  // namespace weft::actor_detail
