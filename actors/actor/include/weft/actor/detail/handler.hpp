// Finds the handler of an actor for exactly one type of message.
#pragma once

#include <ranges>
#include <type_traits>
#include <utility>
#include <variant>

#include <weft/actor/behaviour.hpp>
#include <weft/actor/reply.hpp>

namespace weft::actor_detail {

/// The reply type where there is no handler.
struct NoHandler {};

template <class A, class R, class... Parameters>
concept Declares = requires { static_cast<R (A::*)(Parameters...)>(&A::handle); } || requires {
  static_cast<R (A::*)(Parameters...) const>(&A::handle);
} || requires { static_cast<R (*)(Parameters...)>(&A::handle); };

template <class A, class M, class... State>
using Returned = decltype(std::declval<A&>().handle(std::declval<State&>()..., std::declval<M>()));

/// The handler returns its reply. `State` is empty, or one state of a `Behaviour`.
template <class A, class M, class... State>
concept Returns = Declares<A, Returned<A, M, State...>, State&..., M> ||
                  Declares<A, Returned<A, M, State...>, State&..., const M&> ||
                  Declares<A, Returned<A, M, State...>, State&..., M&&>;

/// Finds `T` in a handler that takes these parameters and then a `Reply<T>`.
template <class... Parameters>
struct Taking {
  template <class C, class T>
  static std::type_identity<T> reply(void (C::*)(Parameters..., Reply<T>));
  template <class C, class T>
  static std::type_identity<T> reply(void (C::*)(Parameters..., Reply<T>) const);
  template <class T>
  static std::type_identity<T> reply(void (*)(Parameters..., Reply<T>));
};

template <class M, class... State>
struct Deferring : Taking<State&..., M>, Taking<State&..., const M&>, Taking<State&..., M&&> {
  using Taking<State&..., M>::reply;
  using Taking<State&..., const M&>::reply;
  using Taking<State&..., M&&>::reply;
};

/// The handler takes a `Reply`.
template <class A, class M, class... State>
concept Defers = requires { Deferring<M, State...>::reply(&A::handle); };

template <class A, class M, class... State>
concept HandlesIn = Returns<A, M, State...> || Defers<A, M, State...>;

template <class A, class M, class... State>
auto reply_in() {
  if constexpr (Returns<A, M, State...>) {
    return std::type_identity<std::remove_cvref_t<Returned<A, M, State...>>>{};
  } else if constexpr (Defers<A, M, State...>) {
    return decltype(Deferring<M, State...>::reply(&A::handle)){};
  } else {
    return std::type_identity<NoHandler>{};
  }
}

template <class A, class M, class... State>
using ReplyIn = typename decltype(reply_in<A, M, State...>())::type;

template <class First, class... Rest>
auto agreed_reply() {
  if constexpr (std::is_same_v<First, NoHandler> && sizeof...(Rest) > 0) {
    return agreed_reply<Rest...>();
  } else {
    static_assert(((std::is_same_v<Rest, First> || std::is_same_v<Rest, NoHandler>) && ...),
                  "the handlers of one message must have the same reply type in every state");
    return std::type_identity<First>{};
  }
}

template <class... States>
void is_behaviour(const Behaviour<States...>&);

template <class A>
concept HasBehaviour = requires(A& actor) { is_behaviour(actor.behaviour); };

template <class A, class M, class... States>
auto reply_among(const Behaviour<States...>&) {
  return agreed_reply<ReplyIn<A, M>, ReplyIn<A, M, States>...>();
}

template <class A, class M>
auto reply_of() {
  static_assert(requires { sizeof(A); }, "the actor's class must be complete where it is asked");
  if constexpr (HasBehaviour<A>) {
    return decltype(reply_among<A, M>(std::declval<A&>().behaviour)){};
  } else {
    return reply_in<A, M>();
  }
}

template <class A, class M>
using ReplyOf = typename decltype(reply_of<A, M>())::type;

template <class A, class M>
inline constexpr bool handles = !std::is_same_v<ReplyOf<A, M>, NoHandler>;

/// Says why a message cannot be sent. The compiler's note on the instantiation names both types.
template <class Actor, class Message>
constexpr bool check_message() {
  static_assert(handles<Actor, Message>, "the actor has no public handle() for exactly this type of message");
  static_assert(!std::ranges::enable_borrowed_range<Message>,
                "a message must own its data: send a string or a vector, and not a view of one");
  return handles<Actor, Message>;
}

}  // namespace weft::actor_detail
