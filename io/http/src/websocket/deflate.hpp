// permessage-deflate: RFC 7692.
//
// Both sides compress each message by itself ("no context takeover"). Sharing a window between messages would
// compress better, but takes about 300 KiB for each socket, idle or not. This way a socket has no state, and
// any thread can compress for it. Apart from `accept_deflate`, nothing here depends on which side uses it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include <weft/http/headers.hpp>
#include <weft/io/bytes.hpp>

#include "memory/budget.hpp"

namespace weft::ws {

/// What a client offers, and what a server's answer begins with.
inline constexpr std::string_view deflate_terms =
    "permessage-deflate; server_no_context_takeover; client_no_context_takeover";

/// Shorter messages would gain little.
inline constexpr std::size_t least_deflated = 256;

/// One offer or answer in `Sec-WebSocket-Extensions`.
struct DeflateTerms {
  /// Nothing if `element` is for another extension, or has an unknown, repeated or malformed parameter.
  static std::optional<DeflateTerms> parse(std::string_view element);

  bool server_no_context_takeover = false;
  bool client_no_context_takeover = false;
  // From 8 to 15, or zero if the parameter is absent.
  std::uint8_t server_max_window_bits = 0;
  std::uint8_t client_max_window_bits = 0;
};

struct DeflateAgreement {
  std::string answer{};          ///< For `Sec-WebSocket-Extensions`.
  std::uint8_t window_bits = 0;  ///< For `deflate_message`. Zero if nothing is agreed.
};

/// A server's answer to the first offer that it understands.
DeflateAgreement accept_deflate(http::Headers request);

/// A frame's payload for `message`, or nothing if it is better sent as it is. Any thread; never waits.
std::optional<Bytes> deflate_message(std::string_view message, std::uint8_t window_bits);

/// The message in `payload`, which `charge` counts as it grows. Throws `ProtocolViolation` if it is corrupt,
/// is larger than `limit` or has no room. It counts as a wait.
Bytes inflate_message(std::string_view payload, std::size_t limit, http::MemoryCharge& charge);

}  // namespace weft::ws
