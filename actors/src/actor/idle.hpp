#pragma once

#include "actor/frame.hpp"

namespace weft::actor_detail {

inline bool has_idle_timeout(const Extra& extra) noexcept {
  return extra.options.idle_timeout.length() != std::chrono::nanoseconds::max();
}

/// Starts the idle timeout of an actor that has just run out of messages. True if that took leaving the lock.
bool set_idle_timer(Cell& cell, Extra& extra, ext::BiasedGuard& guard) noexcept;

}  // namespace weft::actor_detail
