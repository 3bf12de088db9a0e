#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

#include <weft/actor/detail/chunks.hpp>
#include <weft/actor/options.hpp>
#include <weft/ext/list.hpp>
#include <weft/ext/relaxed.hpp>

namespace weft::actor_detail {

struct PendingSend;
struct Sender;
using Senders = ext::List<Sender, Sender>;

/// An actor's messages in order, the room for more, and the senders that wait for it. It is a part of a
/// `ActorCell`, and used under that one's lock, except where noted.
///
/// Most of the time a mailbox is *plain*: it is open, one count says whether a message may come in, and its
/// actor takes all messages at once. All else is in `Cold`. A function that ends waits moves those senders to
/// `done`, for its caller to `resume` once it has unlocked.
class Mailbox {
 public:
  class Cold;

  /// Messages of this size count against the default limit in bytes. Their number bounds the smaller ones.
  static constexpr std::size_t heavy_message = std::size_t{64} * 1024;

  /// How full the mailbox may be for a message to come in.
  enum class Limit : std::uint8_t {
    capacity,  ///< There must be room, and no sender waiting for it.
    ceiling,   ///< The overdraft must be within its limits.
    none,
  };

  /// Null options are the defaults. Before any other use.
  void configure(const ActorOptions* options) noexcept;

  // For senders.

  /// The common case of `admit`: `place` is given the queue, and puts the message there or sends it ahead as
  /// a `FirstMessage`. False, with no such call, if there is more to check.
  template <class Place>
  [[gnu::always_inline]] bool admit_plainly(Place&& place) {
    const std::int32_t room = room_;
    if (!plain_ || room <= 0) [[unlikely]]
      return false;
    place(queue_);
    room_ = room - 1;
    return true;
  }

  /// False, with the message untouched, if the limit forbids it. A `signal` is a message of the runtime's: it
  /// is never dropped, and uses up no manual demand.
  bool admit(const PendingSend& pending, Limit limit, bool signal = false);

  /// Applies `WhenFull` to a message that `admit` has refused. False if the sender must wait, or with
  /// `only_evict`, if the message is not in. Throws `MailboxFull`.
  bool overflow(const PendingSend& pending, ChunkQueue& dropped, bool only_evict);

  bool at_ceiling(const PendingSend& pending) const noexcept;

  /// Keeps the message until it has room.
  void queue(Sender& sender, const PendingSend& pending);
  /// False if the sender has been let in or refused.
  bool withdraw(Sender& sender, Senders& done) noexcept;
  /// Lets in a sender that waits, whatever the room. False if that would pass the ceiling.
  bool overdraw(Sender& sender, Senders& done) noexcept;
  void count_overdraft() noexcept;
  /// How many timers' messages wait at the ceiling.
  std::size_t waiting_timers() const noexcept;

  /// Whether an ask that came now would end at once.
  bool refuses_asks() const noexcept;

  // For the actor.

  bool has_messages() const noexcept { return !queue_.empty() || (!plain_ && has_special_messages()); }

  bool is_plainly_empty() const noexcept { return plain_ && queue_.empty(); }
  /// Without the lock, a hint.
  bool plain() const noexcept { return plain_; }

  /// From a plain mailbox.
  ChunkQueue take_all() noexcept { return std::move(queue_); }
  /// From any other. If true, that is one message whose room is free already, or that took none, and
  /// `admit_waiting` must follow.
  bool take_slow(ChunkQueue& batch) noexcept;
  void put_back(ChunkQueue& batch) noexcept { queue_.prepend(batch); }
  void put_back(Chunk& chunk) noexcept {
    ChunkQueue batch;
    batch.push_back(chunk);
    put_back(batch);
  }

  /// Gives back the room of messages that have been handled. If true, `admit_waiting` must follow.
  bool free(std::int32_t count) noexcept {
    room_ += count;
    return !plain_;
  }
  /// Gives free room to the senders that wait, in order.
  void admit_waiting(Senders& done) noexcept;

  /// Adds manual demand. `free` says what must follow.
  void request(std::size_t count);

  /// False if the stash is full.
  bool stash(Chunk& chunk);
  /// False if the stash was empty.
  bool unstash() noexcept;
  /// For a restart: unstashes, and withdraws manual demand.
  void rewind() noexcept;

  /// For an actor that takes no more messages: refuses the senders that are parked, and lets the others in.
  void close(Senders& done) noexcept;
  /// Takes all messages out of a closed mailbox.
  ChunkQueue drain() noexcept;

  // Any thread, with no lock.
  ActorStats stats() const noexcept;
  std::size_t capacity() const noexcept { return static_cast<std::size_t>(capacity_); }

 private:
  ActorCell& cell() const noexcept;
  Cold* find_cold() const noexcept;
  Cold& ensure_cold();
  ChunkQueue& queue_of(bool urgent) noexcept;
  std::size_t weight(const Cold& cold, const EnvelopeOps& ops, std::size_t bytes) const noexcept;
  bool allows(const Cold& cold, const EnvelopeOps& ops, std::size_t size, Limit limit) const noexcept;
  void push(Chunk& chunk, std::size_t size) noexcept;
  void uncount(Chunk& chunk) noexcept;
  void release(Sender& sender, bool let_in, Senders& done) noexcept;
  Chunk* evict() noexcept;
  bool has_special_messages() const noexcept;
  void refresh() noexcept;

  ChunkQueue queue_;
  ext::Relaxed<std::int32_t> room_;  ///< Below zero after an overdraft or a signal.
  std::int32_t capacity_ = 0;        ///< Constant.
  ext::Relaxed<bool> plain_ = true;
};

}  // namespace weft::actor_detail
