// TLS for a protocol that is built on `io::Transport`: pass one of these layers to `start_tls`. `protocols`
// are for ALPN, best first. Both functions throw `std::invalid_argument` for a bad name.
#pragma once

#include <memory>
#include <span>
#include <string_view>

#include <weft/io/credentials.hpp>
#include <weft/io/ext/tls_layer.hpp>

namespace weft::tls {

/// Never waits.
std::unique_ptr<io::TlsLayer> server_layer(const Credentials& credentials,
                                           std::span<const std::string_view> protocols = {});

/// Verifies the server's certificate against `host`. Waits if the system's roots have yet to be loaded.
std::unique_ptr<io::TlsLayer> client_layer(const Trust& trust, std::string_view host,
                                           std::span<const std::string_view> protocols = {});

}  // namespace weft::tls
