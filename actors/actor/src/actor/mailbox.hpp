// The part of a mailbox that few actors need, and the guard through which a mailbox is used.
#pragma once

#include <array>

#include <weft/actor/dead_letters.hpp>
#include <weft/actor/detail/ask.hpp>
#include <weft/actor/detail/mailbox.hpp>

namespace weft::actor_detail {

/// A message that waits for room. Under the lock of its target.
///
/// Its sender is parked, or else it has no `waiter` and holds a reference to itself. That is either a timer's
/// message or a *deferred send*: the sending handler has gone on, and its actor takes no other message until
/// this one is in. That costs no stack.
struct Sender final : Wait, ext::Link<Sender>, ext::Counted {
  Sender(ActorCell& its_target, ActorCell* its_actor) noexcept
      : Wait(Kind::room, its_target), actor(its_actor) {}

  bool is_timer() const noexcept { return waiter == nullptr && actor == nullptr; }

  Chunk* chunk = nullptr;  ///< Null once it is in.
  std::size_t bytes = 0;
  ActorCell* const actor;  ///< The one that the sender belongs to, if any.
  Waiter* waiter = nullptr;
  bool withdrawn = false;
  ext::Ref<ActorCell> held_actor;  ///< Of a deferred send: `actor`, until the message is in.
  ext::Ref<ActorCell> receiver;    ///< Of a deferred send.
};

class Mailbox::Cold {
 public:
  /// `options` outlives it.
  Cold(const ActorOptions& options, std::size_t capacity) noexcept;

 private:
  friend class Mailbox;

  struct Lane {
    void count(std::size_t change, bool signal) noexcept {
      bytes += change;
      signal_bytes += signal ? change : 0;
    }

    Senders senders;
    std::size_t bytes = 0;         ///< Of the chunks that are `weighed`.
    std::size_t signal_bytes = 0;  ///< The part of that which counts only against the ceiling.
  };
  using Count = ext::Relaxed<std::size_t>;

  const ActorOptions& options_;
  /// Each ordinary message has a chunk to itself and is taken alone, to be weighed, counted or dropped.
  const bool one_by_one_;
  std::array<Lane, 2> lanes_;  ///< The ordinary one and the urgent one.
  ChunkQueue urgent_;
  ext::Relaxed<std::int32_t> urgent_room_;
  std::int32_t signals_ = 0;  ///< In a one-by-one mailbox, where they take no room.
  std::size_t waiting_timers_ = 0;
  ChunkQueue spared_;  ///< The signals that `evict` has passed over. They come before the queue.
  ChunkQueue stash_;
  ChunkQueue replay_;  ///< Unstashed. Its messages take no room, and count as stashed.
  std::size_t stashed_bytes_ = 0;
  Count queued_;  ///< In a one-by-one mailbox.
  Count waiting_, stashed_, overdrafts_, rejected_, dropped_;
};

/// Holds a cell's lock. At its end it wakes the actor if that has been given a message, and sees to the
/// senders and messages that have been put in `done` and `dropped`.
class MailboxAccess {
 public:
  explicit MailboxAccess(ActorCell& cell) noexcept : cell_(cell), guard_(cell.lock) {
    cell.share_references();  // See `try_send_fast`.
  }
  MailboxAccess(const MailboxAccess&) = delete;
  MailboxAccess& operator=(const MailboxAccess&) = delete;
  ~MailboxAccess();

  Mailbox* operator->() const noexcept { return &cell_.mailbox(); }

  Senders done;
  ChunkQueue dropped;

 private:
  ActorCell& cell_;
  ext::BiasedGuard guard_;
};

// These are called under no lock.

/// Lets senders go on whose wait is over.
void resume(Senders& done) noexcept;

/// Turns each message into a dead letter.
void make_dead_letters(ActorCell& cell, ChunkQueue& messages, DeadLetter::Reason reason) noexcept;

/// A chunk that holds this message alone.
Chunk& chunk_for(const PendingSend& pending);

}  // namespace weft::actor_detail
