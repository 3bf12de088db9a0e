// Converts between a program's types and the bodies of messages.
#pragma once

#include <algorithm>
#include <array>
#include <functional>
#include <memory>
#include <string_view>
#include <type_traits>
#include <utility>

#include <weft/actor/ref.hpp>
#include <weft/cluster/detail/complete.hpp>
#include <weft/cluster/errors.hpp>
#include <weft/io/json.hpp>

namespace weft::cluster::detail {

/// Letters, digits and `punctuation`, so that it needs no quoting in a subject or in JSON.
constexpr bool is_plain(std::string_view name, std::string_view punctuation) noexcept {
  return !name.empty() && std::all_of(name.begin(), name.end(), [&](char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') ||
           punctuation.find(c) != std::string_view::npos;
  });
}

inline constexpr std::size_t longest_type = 200;

/// A struct without members needs no description.
template <class T>
concept Blank = std::is_empty_v<T> && !json::Struct<T>;

/// A type's name with its namespaces and enclosing classes. Compilers spell an anonymous namespace or an
/// enclosing function each in their own way, so those are left out.
template <class M>
struct QualifiedName {
  static constexpr std::string_view spelled = weft::detail::type_name<M>();

  constexpr QualifiedName() {
    for (std::string_view rest = spelled; !rest.empty();) {
      const std::string_view part = rest.substr(0, rest.find("::"));
      const std::string_view with_colons = rest.substr(0, part.size() + 2);
      rest.remove_prefix(with_colons.size());
      if (part == "{anonymous}" || part == "(anonymous namespace)") continue;
      for (const char c : with_colons) text[size++] = c;
      if (part.find(')') != std::string_view::npos) size = 0;
    }
  }

  std::array<char, spelled.size()> text{};
  std::size_t size = 0;
};

template <class M>
inline constexpr QualifiedName<M> qualified_name;

template <class M>
constexpr std::string_view find_wire_name() noexcept {
  if constexpr (requires { std::string_view(M::wire_name); }) {
    return M::wire_name;
  } else {
    return {qualified_name<M>.text.data(), qualified_name<M>.size};
  }
}

template <class M>
constexpr std::string_view wire_name() noexcept {
  static_assert(json::Struct<M> || Blank<M>,
                "weft: a message that crosses processes is a struct with BOOST_DESCRIBE_STRUCT");
  constexpr std::string_view name = find_wire_name<M>();
  static_assert(
      is_plain(name, "_-.:") && name.size() <= longest_type,
      "weft: give this message a `static constexpr std::string_view wire_name` of up to 200 letters, "
      "digits and _-.:");
  return name;
}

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
