#pragma once

#include <source_location>
#include <type_traits>
#include <utility>

#include <weft/actor/any_actor.hpp>
#include <weft/actor/detail/post.hpp>

namespace weft {

/// A reference to an actor of class `A`, which may be incomplete until a message is sent. A message must have
/// a handler for exactly its type. Messages from one sender arrive in order. Any thread, except where noted.
template <class A>
class ActorRef : public AnyActor {
 public:
  using AnyActor::AnyActor;

  /// Puts the message in the mailbox, and waits while that is full. If the caller is cancelled, it has not
  /// been sent. Throws `ActorStopped`, `MailboxFull`, or `Deadlock` at the ceiling of an overdraft.
  template <class M>
  void send(M message) const {
    if constexpr (actor_detail::check_message<A, M>()) {
      actor_detail::send(cell(), actor_detail::envelope_ops<A, M, actor_detail::NoAttachment>, message);
    }
  }

  /// As `send`, but never waits. A message that is not accepted is not moved from.
  template <class M>
  SendResult try_send(M&& message) const {
    using Message = std::decay_t<M>;
    if constexpr (!std::is_same_v<M, Message>) {
      return try_send(Message(message));
    } else if constexpr (actor_detail::check_message<A, M>()) {
      return actor_detail::try_send(cell(), actor_detail::envelope_ops<A, M, actor_detail::NoAttachment>,
                                    message);
    } else {
      return SendResult(SendResult::was_stopped);
    }
  }

  /// Sends the message and waits for the handler's result, or throws its exception, `ActorStopped`,
  /// `MailboxFull` or `Deadlock`. Cancelling the caller does not take back a message that is in the mailbox,
  /// nor interrupt its handler.
  template <class M>
  auto ask(M message) const {
    if constexpr (actor_detail::check_message<A, M>()) {
      return actor_detail::ask<A>(cell(), message);
    }
  }

  /// As `send`, but the handler's result, or the failure to send, goes to whoever waits for `reply`.
  template <class M, class T>
  void forward(M message, Reply<T>&& reply) const {
    if constexpr (actor_detail::check_message<A, M>()) {
      static_assert(std::is_same_v<T, actor_detail::ReplyOf<A, M>>, "the handler's reply has another type");
      actor_detail::AskRef ask = std::move(reply).release();
      if (!ask) return send(std::move(message));
      if (!ask->redirect(cell())) return;
      ask->share();
      actor_detail::AskRef kept(ask.get());
      std::exception_ptr error;
      try {
        actor_detail::send(cell(), actor_detail::envelope_ops<A, M, actor_detail::AskRef>, message,
                           std::move(ask));
      } catch (const std::exception&) {
        error = std::current_exception();
      }
      if (error) kept.release()->answer(std::move(error));
    }
  }

  /// Sends the message after `delay`, as an overdraft if the mailbox is full. Until then the timer keeps the
  /// actor alive. It ends with the actor, and at a restart if the actor set it itself. Throws `MailboxFull`
  /// if more such messages wait at the overdraft's ceiling than the mailbox holds. Never waits. Loops only.
  template <class M>
  Timer send_after(Delay delay, M message,
                   std::source_location origin = std::source_location::current()) const {
    return actor_detail::timer_for(cell(), [&] {
      auto fire = [to = *this, held = std::move(message)]() mutable {
        if constexpr (actor_detail::check_message<A, M>()) {
          actor_detail::NoAttachment attachment;
          send_for_timer(to.cell(),
                         actor_detail::PendingSend(
                             actor_detail::envelope_ops<A, M, actor_detail::NoAttachment>, held, attachment));
        }
      };
      return set_timeout(delay, std::move(fire), origin);
    });
  }

  /// As `send_after`, with a copy every `period`. A repetition is skipped while the last is still in the
  /// mailbox.
  template <class M>
  Timer send_every(Delay period, M message,
                   std::source_location origin = std::source_location::current()) const {
    return actor_detail::timer_for(cell(), [&] {
      auto fire = [to = *this, held = std::move(message),
                   repetition = ext::Ref<actor_detail::Repetition>::adopt(new actor_detail::Repetition)] {
        if constexpr (actor_detail::check_message<A, M>()) {
          M copy = held;
          auto check = actor_detail::DeliveryCheckRef::share(repetition.get());
          if (!repetition->begin()) return;
          actor_detail::signal(
              to.cell(), actor_detail::PendingSend(
                             actor_detail::envelope_ops<A, M, actor_detail::DeliveryCheckRef>, copy, check));
        }
      };
      return set_interval(period, std::move(fire), origin);
    });
  }
};

/// A reference that does not keep its actor alive. Any thread; never waits.
template <class A>
class WeakRef {
 public:
  WeakRef() = default;
  WeakRef(const ActorRef<A>& actor)  // NOLINT(google-explicit-constructor): as std::weak_ptr
      : cell_(actor ? &actor.cell() : nullptr) {}

  /// Empty once the actor takes no more messages.
  ActorRef<A> lock() const noexcept { return ActorRef<A>(cell_.lock()); }

 private:
  actor_detail::WeakCell cell_;
};

/// An actor's reference to itself: `self(this)`, in its constructor, hooks, handlers, tasks and callbacks.
/// Elsewhere it throws `std::logic_error`.
template <class A>
ActorRef<A> self(const A* actor) {
  return ActorRef<A>(ext::Ref<actor_detail::ActorCell>::share(
      &actor_detail::actor_at(actor, actor_detail::state_offset<A>)));
}

namespace actor_detail {
void watch(ActorCell& watcher, ActorCell& target, const EnvelopeOps& down);
void unwatch(ActorCell& watcher, ActorCell& target) noexcept;
}  // namespace actor_detail

/// `watch(this, target)` has the calling actor sent one `Down` when `target` ends, or at once if it has. The
/// watch keeps neither alive, and ends if the watcher is restarted. Never waits.
template <class A>
void watch(const A* watcher, const AnyActor& target) {
  if constexpr (actor_detail::check_message<A, Down>()) {
    actor_detail::watch(self(watcher).cell(), target.cell(),
                        actor_detail::envelope_ops<A, Down, actor_detail::DeliveryCheckRef>);
  }
}

/// No `Down` for `target` is handled after this, not even one that is in the mailbox. Never waits.
template <class A>
void unwatch(const A* watcher, const AnyActor& target) {
  actor_detail::unwatch(self(watcher).cell(), target.cell());
}

}  // namespace weft
