// The ways into a mailbox. What nearly every message does is inline, and the rest is one call.
#pragma once

#include <memory>
#include <utility>

#include <weft/actor/detail/letter.hpp>
#include <weft/actor/options.hpp>
#include <weft/timer.hpp>
#include <weft/waiter.hpp>

namespace weft::actor_detail {

void send_slow(Cell& cell, const Draft& draft, Ask* own_ask = nullptr);
SendResult try_send_slow(Cell& cell, const Draft& draft);

/// Lets a message in whether there is room or not. False, with the message untouched, if the actor takes no
/// more. Any thread; never waits.
bool signal(Cell& cell, const Draft& draft);

/// False, with the message untouched, unless the mailbox is plain and has room.
template <class M, class Rider>
bool post(Cell& cell, const RecordOps& ops, M& message, Rider& rider, ext::Turn turn) {
  using L = Letter<M, Rider>;
  if constexpr (Urgent<M>) return false;
  ext::SpinGuard guard(cell.lock);
  if (!cell.plain || cell.lane.room <= 0) [[unlikely]]
    return false;
  cell.lane.chain.with_space(sizeof(L)).push(sizeof(L),
                                             [&](void* place) { ::new (place) L(ops, message, rider); });
  --cell.lane.room;
  if (cell.status == Cell::Status::idle) cell.wake(guard, turn);
  return true;
}

template <class M, class Rider = NoRider>
void send(Cell& cell, const RecordOps& ops, M& message, Rider rider = {}) {
  checkpoint();
  if (!post(cell, ops, message, rider, ext::Turn::next)) send_slow(cell, Draft(ops, message, rider));
}

template <class M>
SendResult try_send(Cell& cell, const RecordOps& ops, M& message) {
  NoRider rider;
  if (post(cell, ops, message, rider, ext::Turn::next)) return SendResult(SendResult::was_accepted);
  return try_send_slow(cell, Draft(ops, message, rider));
}

template <class A, class M>
bool signal(Cell& cell, M message) {
  NoRider rider;
  return signal(cell, Draft(record_ops<A, M, NoRider>, message, rider));
}

/// The asker's side of one ask. If the caller is a handler, its actor counts as waiting for the target.
class Asking {
 public:
  explicit Asking(Ask& ask) noexcept : ask_(ask) { ask.waiter = &waiter_; }
  Asking(const Asking&) = delete;
  Asking& operator=(const Asking&) = delete;
  ~Asking();

  /// Throws `Deadlock`.
  void begin();
  void await() { ask_.await(waiter_); }

 private:
  Ask& ask_;
  Waiter waiter_;
};

template <class R, class M>
R ask(Cell& cell, const RecordOps& ops, M& message) {
  checkpoint();
  auto* const state = new AskFor<R>(cell);
  Asking asking(*state);
  AskHold rider(state);
  asking.begin();
  if (!post(cell, ops, message, rider, ext::Turn::handoff))
    send_slow(cell, Draft(ops, message, rider), state);
  asking.await();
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
