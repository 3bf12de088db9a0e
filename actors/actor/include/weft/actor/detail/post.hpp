// Sending and asking. What nearly every message does is inline, and the rest is one call.
#pragma once

#include <algorithm>
#include <memory>
#include <utility>

#include <weft/actor/detail/direct_ask.hpp>
#include <weft/actor/detail/letter.hpp>
#include <weft/timer.hpp>
#include <weft/waiter.hpp>

namespace weft::actor_detail {

void send_slow(Cell& cell, const Draft& draft, bool asking = false);
SendResult try_send_slow(Cell& cell, const Draft& draft);

/// Lets a message in whether there is room or not. It is for those of which there can be only a few, such as
/// one for each watch. False, with the message untouched, if the actor takes no more. Any thread; never
/// waits.
bool signal(Cell& cell, const Draft& draft);

/// The same up to the mailbox's ceiling, where the message then waits.
void send_for_timer(Cell& cell, const Draft& draft);

/// False, with the message untouched, unless the mailbox is plain and has room.
template <class M, class Rider>
[[gnu::always_inline]] inline bool post(Cell& cell, const RecordOps& ops, M& message, Rider& rider,
                                        ext::QueuePosition position) {
  using L = Letter<M, Rider>;
  if (Urgent<M> || message_bytes(message) >= Mailbox::heavy_message) return false;
  // A sender that meets another pauses for long, so that a flood from several loops comes in runs.
  ext::BiasedGuard guard(cell.lock, []() __attribute__((always_inline)) { return false; });
  // The message is moved under the lock, and its constructor may drop a reference to this very actor.
  if constexpr (!std::is_trivially_move_constructible_v<M>) cell.share_references();
  const auto build = [&](void* place)
                         __attribute__((always_inline)) { ::new (place) L(ops, message, rider); };
  FirstMessage* first = nullptr;
  const bool in = cell.mailbox().admit_plainly([&](Chain& chain) __attribute__((always_inline)) {
    if (cell.status != Cell::Status::idle) return chain.push(sizeof(L), build);
    first = &FirstMessage::make(cell, sizeof(L), build);
  });
  if (first != nullptr) cell.wake(guard, *first, position);
  return in;
}

/// Bytes of large messages since a sender on this thread last yielded for them.
[[gnu::tls_model("initial-exec")]] extern constinit thread_local std::size_t bytes_sent;

/// Whether the sender had better yield, so that what it has sent is handled while that is in the cache, and
/// the allocator does not give a mailbox's worth of pages back to the kernel each time it is emptied. A large
/// message also counts as many operations, as it costs that much to carry to another core.
template <class M>
bool sent_much(const M& message) noexcept {
  using detail::tuning::bytes_between_yields;
  using detail::tuning::large_message;
  const std::size_t bytes = message_bytes(message);
  if (bytes < large_message) return false;
  detail::local.budget -= static_cast<int>(std::min(bytes, bytes_between_yields) / large_message);
  bytes_sent += bytes;
  if (bytes_sent <= bytes_between_yields) return false;
  bytes_sent = 0;
  return true;
}

/// The rest of `checkpoint`. While that yields, other code may reassign the caller's reference, so this
/// returns one of its own.
ext::Ref<Cell> finish_checkpoint(Cell& cell, bool must_yield);

template <class M, class Rider>
[[gnu::noinline]] void send_after_checkpoint(Cell& cell, const RecordOps& ops, M& message, Rider& rider,
                                             bool must_yield) {
  const ext::Ref<Cell> kept = finish_checkpoint(cell, must_yield);
  if (!post(cell, ops, message, rider, ext::QueuePosition::next)) send_slow(cell, Draft(ops, message, rider));
}

template <class M, class Rider = NoRider>
inline void send(Cell& cell, const RecordOps& ops, M& message, Rider rider = {}) {
  if (const bool much = sent_much(message); detail::checkpoint_due() || much) [[unlikely]]
    return send_after_checkpoint(cell, ops, message, rider, much);
  if (!post(cell, ops, message, rider, ext::QueuePosition::next)) [[unlikely]]
    send_slow(cell, Draft(ops, message, rider));
}

template <class M>
SendResult try_send(Cell& cell, const RecordOps& ops, M& message) {
  NoRider rider;
  if (post(cell, ops, message, rider, ext::QueuePosition::next)) return SendResult(SendResult::was_accepted);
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
[[gnu::noinline]] R ask_by_mail(Cell& cell, const RecordOps& ops, M& message) {
  Waiter waiter({"a reply", &cell});
  const std::unique_ptr<AskFor<R>, LeaveAsk> state(new AskFor<R>(cell, waiter));
  AskHold rider(state.get());
  ask_for_owner(*state, cell, [&] {
    if (!post(cell, ops, message, rider, ext::QueuePosition::handoff))
      send_slow(cell, Draft(ops, message, rider), true);
    state->await(waiter);
  });
  return state->slot.take();
}

template <class A, class M, class R = ReplyOf<A, M>>
R ask(Cell& cell, M& message) {
  const ext::RunContext* const run_context = ext::RunContext::current();
  ext::Owner* const asker = run_context != nullptr ? run_context->owner() : nullptr;
  // A task leaves the handler a dispatch's reserve, so that it is the task that yields, and holds up no
  // actor.
  ext::Ref<Cell> kept;
  if (asker != nullptr || run_context == nullptr ? detail::checkpoint_due()
                                                 : !ext::spend_budget() || run_context->interrupted())
      [[unlikely]]
    kept = finish_checkpoint(cell, false);
  if constexpr (AnswersDirectly<A, M>) {
    DirectAskFor<A, M> direct(cell, message, asker);
    direct.attempt();
    if (direct.responder != nullptr) [[likely]]
      return direct.finish();
  }
  return ask_by_mail<R>(cell, record_ops<A, M, AskHold>, message);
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
