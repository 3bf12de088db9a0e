// Between a program's types and the bodies of messages.
#pragma once

#include <functional>
#include <memory>
#include <string_view>
#include <type_traits>
#include <utility>

#include <weft/actor/ref.hpp>
#include <weft/cluster/errors.hpp>
#include <weft/io/json.hpp>

namespace weft::cluster::detail {

/// Letters, digits and `_-.`, so that it needs no quoting in a subject or in JSON.
constexpr bool is_plain(std::string_view name) noexcept {
  constexpr std::string_view allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.";
  return !name.empty() && name.size() <= 128 && name.find_first_not_of(allowed) == std::string_view::npos;
}

/// A struct without members needs no description.
template <class T>
concept Blank = std::is_empty_v<T> && !json::Struct<T>;

template <class M>
constexpr std::string_view find_wire_name() noexcept {
  if constexpr (requires { std::string_view(M::wire_name); }) {
    return M::wire_name;
  } else {
    const std::string_view full = actor_detail::type_name<M>();
    return full.ends_with('>') ? "" : full.substr(full.rfind(':') + 1);
  }
}

template <class M>
constexpr std::string_view wire_name() noexcept {
  static_assert(json::Struct<M> || Blank<M>,
                "weft: a message that crosses processes is a struct with BOOST_DESCRIBE_STRUCT");
  constexpr std::string_view name = find_wire_name<M>();
  static_assert(is_plain(name),
                "weft: give this message a `static constexpr std::string_view wire_name` of letters, digits "
                "and _-.");
  return name;
}

template <class T>
Bytes encode(const T& value) {
  if constexpr (Blank<T>) {
    return Bytes("{}");
  } else {
    return json::write(value);
  }
}

/// Throws `RemoteError`.
template <class T>
T decode(std::string_view body) {
  try {
    if constexpr (std::is_void_v<T>) {
      return;
    } else if constexpr (Blank<T>) {
      if (!body.empty()) json::parse(body);
      return T{};
    } else {
      return json::parse<T>(body);
    }
  } catch (const json::Error& error) {
    throw RemoteError(RemoteError::Cause::malformed, error.what());
  }
}

/// The ways into one actor for one type of message.
struct Handler {
  enum class Result : bool { dropped, encoded };

  std::string_view type;
  std::function<void(std::string_view body)> send;
  /// Calls `admitted` once the mailbox has taken or refused the message, so that the next may follow it while
  /// this waits for the reply.
  std::function<Bytes(std::string_view body, Result result, ext::FunctionRef<void()> admitted)> ask;
};

template <class M, class A>
Handler handler_for(const ActorRef<A>& actor) {
  static_assert(actor_detail::check_message<A, M>());
  using R = actor_detail::ReplyOf<A, M>;
  return {wire_name<M>(), [actor](std::string_view body) { actor.send(decode<M>(body)); },
          [actor](std::string_view body, [[maybe_unused]] Handler::Result result,
                  ext::FunctionRef<void()> admitted) {
            M message = decode<M>(body);
            Waiter waiter({"a reply", &actor.cell()});
            const std::unique_ptr<actor_detail::AskFor<R>, actor_detail::LeaveAsk> ask(
                new actor_detail::AskFor<R>(actor.cell(), waiter));
            actor.forward(std::move(message), Reply<R>(actor_detail::AskHold(ask.get())));
            admitted();
            ask->await(waiter);
            if constexpr (std::is_void_v<R>) {
              return Bytes("null");
            } else {
              return result == Handler::Result::encoded ? encode(ask->slot.value()) : Bytes();
            }
          }};
}

}  // namespace weft::cluster::detail
