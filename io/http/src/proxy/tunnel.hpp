#pragma once

#include <weft/http/response.hpp>
#include <weft/io/byte_stream.hpp>
#include <weft/time.hpp>

namespace weft::http {

/// The 101 that joins the client's connection to `upstream`, which has agreed to speak WebSocket and belongs
/// to the calling loop. `stall_limit` is how long the upstream may take none of what is waiting for it.
Response tunnel_to(ByteStream upstream, Delay stall_limit);

}  // namespace weft::http
