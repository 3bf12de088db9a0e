// The ways into a mailbox. What nearly every message does is inline, and the rest is one call.
#pragma once

#include <memory>
#include <utility>

#include <weft/actor/detail/letter.hpp>
#include <weft/actor/options.hpp>
#include <weft/timer.hpp>
#include <weft/waiter.hpp>

namespace weft::actor_detail {

void send_slow(Cell& cell, const Draft& draft, bool asking = false);
SendResult try_send_slow(Cell& cell, const Draft& draft);

/// Lets a message in whether there is room or not. False, with the message untouched, if the actor takes no
/// more. Any thread; never waits.
bool signal(Cell& cell, const Draft& draft);

/// An actor that this loop's askers have had to fight other threads for. Only compared. See `convoy.hpp`.
[[gnu::tls_model("initial-exec")]] extern constinit thread_local const Cell* contested;

/// This thread's sends without the lock's favour, and how many of them found the mailbox locked. At `enough`
/// of those the sender calls `take_turns`, which may wait. See `flood.cpp`.
struct Traffic {
  static constexpr int enough = 8;
  std::int64_t sends = 0;
  int collisions = 0;
  std::size_t bulk = 0;  ///< Bytes of large messages since a sender last yielded for them.
};
[[gnu::tls_model("initial-exec")]] extern constinit thread_local Traffic traffic;
void take_turns(Cell& cell);

/// A message is moved under the cell's lock, and its constructor may drop a reference to this very actor.
template <class M>
void protect_from_move(Cell& cell) noexcept {
  if constexpr (!std::is_trivially_move_constructible_v<M>) cell.pool_references();
}

/// False, with the message untouched, unless the mailbox is plain and has room.
template <class M, class Rider>
bool post(Cell& cell, const RecordOps& ops, M& message, Rider& rider, ext::Turn turn) {
  using L = Letter<M, Rider>;
  if constexpr (Urgent<M>) return false;
  ext::BiasedGuard guard(cell.lock, [&] {
    if constexpr (std::is_same_v<Rider, AskHold>) contested = &cell;
    if constexpr (std::is_same_v<Rider, NoRider>)
      traffic.collisions = std::min(traffic.collisions + 1, Traffic::enough);
    return false;
  });
  if (!cell.plain || cell.lane.room <= 0) [[unlikely]]
    return false;
  protect_from_move<M>(cell);
  cell.lane.chain.with_space(sizeof(L)).push(sizeof(L),
                                             [&](void* place) { ::new (place) L(ops, message, rider); });
  --cell.lane.room;
  if (cell.status == Cell::Status::idle) cell.wake(guard, turn);
  return true;
}

/// As `post`, but false unless all is at hand: the lock's favour, memory, and no context to count. With no
/// call on the way, the compiler saves no registers.
template <class M, class Rider>
[[gnu::always_inline]] inline bool post_at_once(Cell& cell, const RecordOps& ops, M& message, Rider& rider,
                                                ext::Turn turn) noexcept {
  using L = Letter<M, Rider>;
  if constexpr (Urgent<M> || Boxed<M>) return false;
  if (detail::local.context != nullptr || !cell.lock.try_enter()) return false;
  Chunk* const chunk =
      cell.plain && cell.lane.room > 0 ? cell.lane.chain.with_space_at_hand(sizeof(L)) : nullptr;
  if (chunk == nullptr) [[unlikely]] {
    ext::BiasedLock::leave();
    return false;
  }
  protect_from_move<M>(cell);
  chunk->push(sizeof(L), [&](void* place) { ::new (place) L(ops, message, rider, Context()); });
  --cell.lane.room;
  const bool idle = cell.status == Cell::Status::idle;
  if (idle) cell.status = Cell::Status::busy;
  ext::BiasedLock::leave();
  if (idle) cell.enqueue(turn);
  return true;
}

/// The rest of `checkpoint`. While that yields, other code may reassign the caller's reference, so this
/// returns one of its own.
inline ext::Ref<Cell> finish_checkpoint(Cell& cell, bool due) {
  if (!due) [[likely]]
    return {};
  auto kept = ext::Ref<Cell>::share(&cell);
  detail::checkpoint_slow();
  return kept;
}

template <class M, class Rider>
[[gnu::noinline]] void send_with_calls(Cell& cell, const RecordOps& ops, M message, Rider rider,
                                       bool checkpoint_due) {
  ext::Ref<Cell> kept = finish_checkpoint(cell, checkpoint_due);
  ++traffic.sends;
  if (traffic.collisions == Traffic::enough) [[unlikely]] {
    kept = ext::Ref<Cell>::share(&cell);
    take_turns(cell);
  }
  if (!post(cell, ops, message, rider, ext::Turn::next)) send_slow(cell, Draft(ops, message, rider));
}

/// Whether the sender had better yield, so that what it has sent is handled while that is in the cache, and
/// the allocator does not give a mailbox's worth of pages back to the kernel each time it is emptied. A
/// large message also spends more budget, so that thieves weigh what it would cost to carry to another core.
template <class M>
bool sent_much(const M& message) noexcept {
  constexpr std::size_t large = 256;
  constexpr std::size_t much = std::size_t{64} * 1024;
  const std::size_t bytes = message_bytes(message);
  if (bytes < large) return false;
  detail::local.budget -= static_cast<int>(std::min(bytes, much) / large);
  traffic.bulk += bytes;
  if (traffic.bulk <= much) return false;
  traffic.bulk = 0;
  return true;
}

template <class M, class Rider = NoRider>
inline void send(Cell& cell, const RecordOps& ops, M& message, Rider rider = {}) {
  const bool due = detail::checkpoint_due() || sent_much(message);
  if (!due && post_at_once(cell, ops, message, rider, ext::Turn::next)) [[likely]]
    return;
  // What fits in registers travels in them.
  using Passed = std::conditional_t<std::is_trivially_copyable_v<M> && sizeof(M) <= 16, M, M&>;
  send_with_calls<Passed>(cell, ops, static_cast<Passed&&>(message), std::move(rider), due);
}

template <class M>
SendResult try_send(Cell& cell, const RecordOps& ops, M& message) {
  NoRider rider;
  if (post(cell, ops, message, rider, ext::Turn::next)) return SendResult(SendResult::was_accepted);
  return try_send_slow(cell, Draft(ops, message, rider));
}

template <class A, class M>
  requires(!std::is_reference_v<M>)
bool signal(Cell& cell, M&& message) {
  NoRider rider;
  return signal(cell, Draft(record_ops<A, M, NoRider>, message, rider));
}

/// Calls `ask`, as a wait for `cell` on the part of the actor that the caller belongs to, if any.
void ask_for_owner(Ask& state, Cell& cell, ext::FunctionRef<void()> ask);

template <class R, class M>
R ask(Cell& cell, const RecordOps& ops, M& message) {
  const ext::Ref<Cell> kept = finish_checkpoint(cell, detail::checkpoint_due());
  Waiter waiter({"a reply", &cell});
  const std::unique_ptr<AskFor<R>, LeaveAsk> state(new AskFor<R>(cell, waiter));
  AskHold rider(state.get());
  const auto post_and_wait = [&] {
    constexpr ext::Turn turn = ext::Turn::handoff;
    if (&cell == contested ||
        !(post_at_once(cell, ops, message, rider, turn) || post(cell, ops, message, rider, turn)))
      send_slow(cell, Draft(ops, message, rider), true);
    state->await(waiter);
  };
  const ext::Strand* const strand = ext::Strand::current();
  strand != nullptr && strand->owner() != nullptr ? ask_for_owner(*state, cell, post_and_wait)
                                                  : post_and_wait();
  return state->slot.take();
}

/// Calls `arm` so that its timer belongs to no actor, and ends with `target`.
Timer timer_for(Cell& target, ext::FunctionRef<Timer()> arm);

/// The ticket of a repeating message, which keeps one at most in the mailbox.
class Beat final : public Ticket {
 public:
  // Relaxed: the flag guards no data.
  bool begin() noexcept { return !queued_.exchange(true, std::memory_order_relaxed); }
  bool redeem() noexcept override {
    queued_.store(false, std::memory_order_relaxed);
    return true;
  }

 private:
  std::atomic<bool> queued_{false};
};

}  // namespace weft::actor_detail
