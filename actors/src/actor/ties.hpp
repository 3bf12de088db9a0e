#pragma once

#include "actor/extra.hpp"

namespace weft::actor_detail {

/// Ends the watches and timers of the object that has just been destroyed. If the actor ends `for_good`, so
/// do its links, others' timers for it, and its supervision. Call it from the frame, under no lock.
void cut_ties(Cell& cell, bool for_good) noexcept;

}  // namespace weft::actor_detail
