#pragma once

#include <type_traits>
#include <utility>

#include <weft/actor/ref.hpp>

namespace weft {

/// A reference to an actor of any class that handles `Message`. `Recipient<Message, Result>` can also be
/// asked for a `Result`. It costs no more than an `ActorRef`, whose rules it follows.
template <class Message, class Result = void>
class Recipient : public AnyActor {
 public:
  Recipient() = default;

  template <class A>
  Recipient(ActorRef<A> actor) noexcept  // NOLINT(google-explicit-constructor): it is a widening
      : AnyActor(std::move(actor)) {
    if constexpr (actor_detail::check_message<A, Message>()) {
      send_ = &actor_detail::envelope_ops<A, Message, actor_detail::NoAttachment>;
      if constexpr (std::is_void_v<Result>) {
        ask_ = [](actor_detail::ActorCell& cell, Message& message) { actor_detail::ask<A>(cell, message); };
      } else {
        static_assert(std::is_convertible_v<actor_detail::ReplyOf<A, Message>, Result>,
                      "the handler's reply has another type");
        ask_ = [](actor_detail::ActorCell& cell, Message& message) -> Result {
          return actor_detail::ask<A>(cell, message);
        };
      }
    }
  }

  void send(Message message) const {
    actor_detail::ActorCell& target = cell();
    actor_detail::send(target, *send_, message);
  }

  SendResult try_send(Message&& message) const {
    actor_detail::ActorCell& target = cell();
    return actor_detail::try_send(target, *send_, message);
  }
  SendResult try_send(const Message& message) const { return try_send(Message(message)); }

  // NOLINTNEXTLINE(performance-unnecessary-value-param): it is moved from
  Result ask(Message message) const { return ask_(cell(), message); }

 private:
  const actor_detail::EnvelopeOps* send_ = nullptr;
  Result (*ask_)(actor_detail::ActorCell&, Message&) = nullptr;
};

}  // namespace weft
