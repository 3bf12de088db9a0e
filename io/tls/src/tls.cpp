#include <weft/cancel.hpp>
#include <weft/io/detail/tls_context.hpp>
#include <weft/io/ext/tls_layers.hpp>
#include <weft/io/tls.hpp>

#include "session.hpp"

namespace weft::tls {
namespace {

std::vector<std::string_view> views_of(const std::vector<std::string>& names) {
  return {names.begin(), names.end()};
}

}  // namespace

std::unique_ptr<io::TlsLayer> server_layer(const Credentials& credentials,
                                           std::span<const std::string_view> protocols) {
  return std::make_unique<io::TlsSession>(io::TlsContext::of(credentials), protocols);
}

std::unique_ptr<io::TlsLayer> client_layer(const Trust& trust, std::string_view host,
                                           std::span<const std::string_view> protocols,
                                           std::shared_ptr<SavedSession> saved) {
  auto session = std::make_unique<io::TlsSession>(io::TlsContext::of(trust), protocols, host);
  session->resume(std::move(saved));
  return session;
}

Agreement Stream::agreement() const {
  Agreement agreed;
  io::read_tls_layer(*this, [&](const io::TlsLayer& layer) {
    agreed = dynamic_cast<const io::TlsSession&>(layer).agreement();
  });
  return agreed;
}

Stream connect(std::string_view host, std::uint16_t port, const ConnectOptions& options) {
  return connect(tcp::connect(host, port), host, options);
}

Stream connect(tcp::Stream stream, std::string_view host, const ConnectOptions& options) {
  const std::string_view name = options.server_name.empty() ? host : options.server_name;
  auto layer =
      client_layer(options.trust, name, views_of(options.alpn));  // Loading the roots has no time limit.
  with_timeout(options.handshake_timeout, [&] { io::handshake(stream, std::move(layer), name); });
  return Stream(std::move(stream));
}

Stream accept(tcp::Stream stream, const Credentials& credentials, const AcceptOptions& options) {
  with_timeout(options.handshake_timeout,
               [&] { io::handshake(stream, server_layer(credentials, views_of(options.alpn))); });
  return Stream(std::move(stream));
}

}  // namespace weft::tls
