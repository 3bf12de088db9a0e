// Room in a mailbox: who has it, who waits for it, and what becomes of messages that get none.
#pragma once

#include <weft/actor/dead_letters.hpp>

#include "actor/extra.hpp"

namespace weft::actor_detail {

// These are called under the cell's lock. They move the senders whose wait is over to `done`, for the caller
// to `resume` once it has unlocked.

/// Gives free room to the senders that wait, in order.
void admit_waiting(Cell& cell, Extra& extra, Senders& done) noexcept;

/// Lets in a sender that waits, whatever the room. False if that would pass the ceiling.
bool overdraw(Cell& cell, Sender& sender, Senders& done) noexcept;

/// Refuses new messages, and the senders that wait.
void close_mailbox(Cell& cell, Senders& done) noexcept;

/// Takes the next message of a careful mailbox, or of the urgent lane, and gives its room back.
Chunk& take_one(Cell& cell, Extra& extra, bool urgent) noexcept;

inline bool has_messages(const Cell& cell) noexcept {
  const Extra* const extra = find_extra(cell);
  return !cell.lane.chain.empty() ||
         (extra != nullptr && !(extra->urgent.chain.empty() && extra->replay.empty()));
}

/// Unlocks, and wakes the actor if it is idle and has been given a message.
void unlock_and_wake(Cell& cell, ext::BiasedGuard& guard, ext::Turn turn = ext::Turn::next) noexcept;

// These are called under no lock.

void resume(Senders& done) noexcept;

/// Turns each message into a dead letter.
void bury(Cell& cell, Chain& messages, DeadLetter::Reason reason) noexcept;

/// A chunk that holds the draft's message alone.
Chunk& seal(const Draft& draft);

}  // namespace weft::actor_detail
