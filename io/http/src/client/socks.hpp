#pragma once

#include <weft/io/byte_stream.hpp>

#include "client/proxies.hpp"

namespace weft::http::client {

/// Asks a SOCKS proxy, to which `stream` is connected, for a connection to `server`, and waits for it. Throws
/// `DialError`, or what the stream and the resolver throw.
void open_socks_tunnel(const ByteStream& stream, const ProxyServer& proxy, const HostAndPort& server);

}  // namespace weft::http::client
