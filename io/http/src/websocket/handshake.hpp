// What both ends of the opening handshake share.
#pragma once

#include <string>
#include <string_view>

#include <weft/io/detail/sha1.hpp>
#include <weft/io/encoding.hpp>

#include "message/field_value.hpp"

namespace weft::ws {

inline bool lists(http::Headers headers, std::string_view name, std::string_view token) {
  return any_element(headers, name,
                     [&](std::string_view element) { return http::equal_ignoring_case(element, token); });
}

/// The `Sec-WebSocket-Accept` that answers this `Sec-WebSocket-Key`.
inline std::string accept_value(std::string_view key) {
  return to_base64(crypto::sha1(std::string(key) + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"));
}

}  // namespace weft::ws
