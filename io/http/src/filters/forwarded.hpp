#pragma once

#include <weft/http/server.hpp>

namespace weft::http {

/// The filter that sets `Request::client_address`, for `options.trusted_proxies`. Throws
/// `std::invalid_argument` for a malformed network or header name.
Filter resolve_client_address(const ServerOptions& options);

}  // namespace weft::http
