// Server-sent events, which a browser reads with `EventSource`.
#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include <weft/http/response.hpp>
#include <weft/time.hpp>

namespace weft::http {

struct Event {
  /// Any text. The client gets it back as it is, but with each CRLF or CR as an LF.
  std::string data{};
  /// What the client listens for. Empty means "message".
  std::string name{};
  /// A client that reconnects sends the last one that it has seen, as `Last-Event-ID`.
  std::optional<std::string> id{};
  /// How long the client should wait before it reconnects. With no data and no name, it is no message.
  std::optional<std::chrono::milliseconds> retry{};

  /// As it is sent. Throws `std::invalid_argument` if the name or the id has a line break or a null
  /// character, or if `retry` is negative.
  Bytes encode() const;
};

struct EventOptions {
  /// How often a quiet stream gets a comment, so that no proxy takes it for dead.
  Delay keep_alive = std::chrono::seconds(15);
};

namespace detail {
Bytes encode_data(std::string_view data);
Response event_response(const BodyFlow& encoded, const EventOptions& options);
}  // namespace detail

/// A `text/event-stream` of a flow of `Event`s, or of text that is their data. Its head is sent at once. The
/// flow is cancelled when the client leaves or the server begins to shut down. Any thread; never waits.
template <class T, class Body>
Response events(const Flow<T, Body>& source, const EventOptions& options = {}) {
  const auto encode = [](const T& item) {
    if constexpr (std::is_same_v<T, Event>) {
      return item.encode();
    } else {
      static_assert(std::is_convertible_v<const T&, std::string_view>,
                    "weft: http::events takes a flow of http::Event, or of text");
      return detail::encode_data(item);
    }
  };
  return detail::event_response(source.map(encode), options);
}

}  // namespace weft::http
