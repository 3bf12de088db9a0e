#pragma once

#include <string_view>

#include <weft/io/digest.hpp>

namespace weft::crypto {

/// For the WebSocket handshake, and for salted hash tables. SHA-1 has known collisions, so it is not public.
/// Any thread; never waits.
Digest sha1(std::string_view data);

}  // namespace weft::crypto
