// TLS for a protocol that is built on `io::Transport`: pass one of these layers to `start_tls`. `protocols`
// are for ALPN, best first. The functions that make a layer throw `std::invalid_argument` for a bad name.
#pragma once

#include <memory>
#include <span>
#include <string_view>

#include <weft/io/credentials.hpp>
#include <weft/io/ext/tls_layer.hpp>

struct ssl_session_st;

namespace weft::tls {

/// The latest session that a server has offered to resume. Share one only among the connections of one loop
/// to one server, under one `Trust`.
struct SavedSession {
  std::shared_ptr<ssl_session_st> native;
};

/// Never waits.
std::unique_ptr<io::TlsLayer> server_layer(const Credentials& credentials,
                                           std::span<const std::string_view> protocols = {});

/// Verifies the server's certificate against `host`. Waits if the system's roots have yet to be loaded. With
/// `saved`, the layer tries to resume that session, and saves the next one there.
std::unique_ptr<io::TlsLayer> client_layer(const Trust& trust, std::string_view host,
                                           std::span<const std::string_view> protocols = {},
                                           std::shared_ptr<SavedSession> saved = nullptr);

/// The peer's verified certificate, or null. `layer` is one of the above, and its handshake is done. Never
/// waits.
std::shared_ptr<const Certificate> peer_certificate(const io::TlsLayer& layer);

}  // namespace weft::tls
