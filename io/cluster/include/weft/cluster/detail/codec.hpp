// Converts between a program's types and the bodies of messages.
#pragma once

#include <functional>
#include <memory>
#include <string_view>
#include <type_traits>
#include <utility>

#include <weft/actor/ref.hpp>
#include <weft/cluster/errors.hpp>
#include <weft/io/json.hpp>
#include <weft/io/json/detail/complete.hpp>
#include <weft/io/json/detail/wire_name.hpp>

namespace weft::cluster::detail {

using json::detail::Blank;
using json::detail::is_complete;
using json::detail::is_plain;
using json::detail::longest_type;
using json::detail::wire_name;

/// Throws `json::WriteError` for a value that would not arrive equal, unless it need not be `lossless`.
template <class T>
Bytes encode(const T& value, [[maybe_unused]] bool lossless = true) {
  if constexpr (Blank<T>) {
    return Bytes("{}");
  } else {
    static_assert(is_complete<true, T>());
    return json::write_offloaded(value, {.lossless = lossless, .replace_invalid_utf8 = !lossless});
  }
}

/// Throws `RemoteError`.
template <class T>
T decode(std::string_view body, [[maybe_unused]] const json::ParseOptions& options = {}) {
  try {
    if constexpr (std::is_void_v<T>) {
      return;
    } else if constexpr (Blank<T>) {
      if (!body.empty()) json::parse_offloaded(body);
      return T{};
    } else {
      return json::parse_offloaded<T>(body, options);
    }
  } catch (const json::Error& error) {
    throw RemoteError(RemoteError::Cause::malformed, error.what());
  }
}

/// How to send and how to ask one type of message to one actor.
struct MessageHandler {
  enum class Result : bool { dropped, encoded };

  std::string_view type;
  std::function<void(std::string_view body, const json::ParseOptions& options)> send;
  /// Calls `admitted` once the mailbox has taken or refused the message, so that the next may follow it while
  /// this waits for the reply.
  std::function<Bytes(std::string_view body, const json::ParseOptions& options, Result result,
                      ext::FunctionRef<void()> admitted)>
      ask;
};

template <class M, class A>
MessageHandler handler_for(const ActorRef<A>& actor) {
  static_assert(actor_detail::check_message<A, M>());
  using R = actor_detail::ReplyOf<A, M>;
  return {wire_name<M>(),
          [actor](std::string_view body, const json::ParseOptions& options) {
            actor.send(decode<M>(body, options));
          },
          [actor](std::string_view body, const json::ParseOptions& options,
                  [[maybe_unused]] MessageHandler::Result result, ext::FunctionRef<void()> admitted) {
            M message = decode<M>(body, options);
            Waiter waiter({"a reply", &actor.cell()});
            const std::unique_ptr<actor_detail::AskFor<R>, actor_detail::LeaveAsk> ask(
                new actor_detail::AskFor<R>(actor.cell(), waiter));
            actor.forward(std::move(message), Reply<R>(actor_detail::AskRef(ask.get())));
            admitted();
            ask->await(waiter);
            if constexpr (std::is_void_v<R>) {
              return Bytes("null");
            } else {
              return result == MessageHandler::Result::encoded ? encode(ask->slot.value()) : Bytes();
            }
          }};
}

}  // namespace weft::cluster::detail
