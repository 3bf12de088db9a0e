#include <weft/cancel.hpp>
#include <weft/io/tls.hpp>

#include <weft/io/detail/tls_context.hpp>
#include "net/socket.hpp"

namespace weft::tls {
namespace {

std::vector<std::string_view> views_of(const std::vector<std::string>& names) {
  return {names.begin(), names.end()};
}

}  // namespace

Agreement Stream::agreement() const { return at_home(io::Socket::of(*this), &io::Socket::agreement); }

Stream connect(std::string_view host, std::uint16_t port, const ConnectOptions& options) {
  return connect(tcp::connect(host, port), host, options);
}

Stream connect(tcp::Stream stream, std::string_view host, const ConnectOptions& options) {
  io::TlsContext::of(options.trust);  // Any wait for the roots is over before the socket is touched.
  const std::string_view name = options.server_name.empty() ? host : options.server_name;
  with_timeout(options.handshake_timeout, [&] {
    at_home(io::Socket::of(stream), &io::Socket::secure_as_client, options.trust, name,
            views_of(options.alpn));
  });
  return Stream(std::move(stream));
}

Stream accept(tcp::Stream stream, const Credentials& credentials, const AcceptOptions& options) {
  with_timeout(options.handshake_timeout, [&] {
    at_home(io::Socket::of(stream), &io::Socket::secure_as_server, credentials, views_of(options.alpn));
  });
  return Stream(std::move(stream));
}

}  // namespace weft::tls
