// Sending and asking. What nearly every message does is inline, and the rest is one call.
#pragma once

#include <algorithm>
#include <memory>
#include <utility>

#include <weft/actor/detail/direct_ask.hpp>
#include <weft/actor/detail/envelope.hpp>
#include <weft/actor/detail/tuning.hpp>
#include <weft/timer.hpp>
#include <weft/waiter.hpp>

namespace weft::actor_detail {

void send_slow(ActorCell& cell, const PendingSend& pending, bool asking = false);
SendResult try_send_slow(ActorCell& cell, const PendingSend& pending);

/// Lets a message in whether there is room or not. It is for those of which there can be only a few, such as
/// one for each watch. False, with the message untouched, if the actor takes no more. Any thread; never
/// waits.
bool signal(ActorCell& cell, const PendingSend& pending);

/// The same up to the mailbox's ceiling, where the message then waits.
void send_for_timer(ActorCell& cell, const PendingSend& pending);

/// False, with the message untouched, unless the mailbox is plain and has room.
template <class M, class Attachment>
[[gnu::always_inline]] inline bool try_send_fast(ActorCell& cell, const EnvelopeOps& ops, M& message,
                                                 Attachment& attachment, ext::QueuePosition position) {
  using L = EnvelopeFor<M, Attachment>;
  if (Urgent<M> || message_bytes(message) >= Mailbox::heavy_message) return false;
  // A sender that meets another pauses for long, so that the messages of busy senders on several loops come
  // in batches.
  ext::BiasedGuard guard(cell.lock, []() __attribute__((always_inline)) { return false; });
  // The message is moved under the lock, and its constructor may drop a reference to this very actor.
  if constexpr (!std::is_trivially_move_constructible_v<M>) cell.share_references();
  const auto build = [&](void* place)
                         __attribute__((always_inline)) { ::new (place) L(ops, message, attachment); };
  FirstMessage* first = nullptr;
  const bool in = cell.mailbox().admit_plainly([&](ChunkQueue& queue) __attribute__((always_inline)) {
    if (cell.status != ActorCell::Status::idle) return queue.push(sizeof(L), build);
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
ext::Ref<ActorCell> finish_checkpoint(ActorCell& cell, bool must_yield);

template <class M, class Attachment>
[[gnu::noinline]] void send_after_checkpoint(ActorCell& cell, const EnvelopeOps& ops, M& message,
                                             Attachment& attachment, bool must_yield) {
  const ext::Ref<ActorCell> kept = finish_checkpoint(cell, must_yield);
  if (!try_send_fast(cell, ops, message, attachment, ext::QueuePosition::next))
    send_slow(cell, PendingSend(ops, message, attachment));
}

template <class M, class Attachment = NoAttachment>
inline void send(ActorCell& cell, const EnvelopeOps& ops, M& message, Attachment attachment = {}) {
  if (const bool much = sent_much(message); detail::checkpoint_due() || much) [[unlikely]]
    return send_after_checkpoint(cell, ops, message, attachment, much);
  if (!try_send_fast(cell, ops, message, attachment, ext::QueuePosition::next)) [[unlikely]]
    send_slow(cell, PendingSend(ops, message, attachment));
}

template <class M>
SendResult try_send(ActorCell& cell, const EnvelopeOps& ops, M& message) {
  NoAttachment attachment;
  if (try_send_fast(cell, ops, message, attachment, ext::QueuePosition::next))
    return SendResult(SendResult::was_accepted);
  return try_send_slow(cell, PendingSend(ops, message, attachment));
}

template <class A, class M>
  requires(!std::is_reference_v<M>)
bool signal(ActorCell& cell, M&& message) {
  NoAttachment attachment;
  return signal(cell, PendingSend(envelope_ops<A, M, NoAttachment>, message, attachment));
}

/// Calls `ask`, as a wait for `cell` on the part of the actor that the caller belongs to, if any.
void ask_for_owner(Ask& state, ActorCell& cell, ext::FunctionRef<void()> ask);

template <class R, class M>
[[gnu::noinline]] R ask_by_mail(ActorCell& cell, const EnvelopeOps& ops, M& message) {
  Waiter waiter({"a reply", &cell});
  const std::unique_ptr<AskFor<R>, LeaveAsk> state(new AskFor<R>(cell, waiter));
  AskRef attachment(state.get());
  ask_for_owner(*state, cell, [&] {
    if (!try_send_fast(cell, ops, message, attachment, ext::QueuePosition::handoff))
      send_slow(cell, PendingSend(ops, message, attachment), true);
    state->await(waiter);
  });
  return state->slot.take();
}

template <class A, class M, class R = ReplyOf<A, M>>
R ask(ActorCell& cell, M& message) {
  const ext::RunContext* const run_context = ext::RunContext::current();
  ext::Owner* const asker = run_context != nullptr ? run_context->owner() : nullptr;
  // A task leaves the handler a dispatch's reserve, so that it is the task that yields, and holds up no
  // actor.
  ext::Ref<ActorCell> kept;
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
  return ask_by_mail<R>(cell, envelope_ops<A, M, AskRef>, message);
}

/// Calls `arm` so that its timer belongs to no actor, and ends with `target`.
Timer timer_for(ActorCell& target, ext::FunctionRef<Timer()> arm);

/// Keeps one copy at most of a repeating message in the mailbox.
class Repetition final : public DeliveryCheck {
 public:
  // Relaxed: the flag guards no data.
  bool begin() noexcept { return !queued_.exchange(true, std::memory_order_relaxed); }
  bool still_wanted() noexcept override {
    queued_.store(false, std::memory_order_relaxed);
    return true;
  }

 private:
  std::atomic<bool> queued_{false};
};

}  // namespace weft::actor_detail
