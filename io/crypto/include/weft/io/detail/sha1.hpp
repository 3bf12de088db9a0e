#pragma once

#include <string_view>

#include <weft/io/digest.hpp>

namespace weft::crypto {

/// For the WebSocket handshake alone: SHA-1 is broken, so it is not public. Any thread; never waits.
Digest sha1(std::string_view data);

}  // namespace weft::crypto
