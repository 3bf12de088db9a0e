#include "client/dialer.hpp"

#include <array>

#include <weft/cancel.hpp>
#include <weft/io/ext/stream_driver.hpp>
#include <weft/io/resolve.hpp>
#include <weft/io/tcp.hpp>
#include <weft/io/uds.hpp>

#include "client/socks.hpp"
#include "client/transfer.hpp"

namespace weft::http::client {

Dialer::Dialer(const ClientOptions& options, const Url& url, std::string_view proxy, bool for_upgrades)
    : options_(options),
      server_(HostAndPort::of(url)),
      secure_(url.secure()),
      offers_http2_(!for_upgrades && (secure_ ? options.http2 : options.cleartext_http2)) {
  if (proxy.empty() || !options.unix_socket.empty()) return;
  try {
    proxy_.emplace(proxy);
  } catch (const std::invalid_argument& error) {
    throw DialError(Cause::connect, std::string("the proxy has a ") + error.what());
  }
  forwards_ = proxy_->speaks_http() && !secure_ && !offers_http2_ && !for_upgrades;
}

Dialed Dialer::dial() const {
  try {
    return with_timeout(options_.connect_timeout, [&] { return connect(); });
  } catch (const TimedOut&) {
    throw DialError(Cause::timeout, "timed out: no connection within " + spell(options_.connect_timeout));
  } catch (const ResolveError& error) {
    throw DialError(Cause::resolve, error.what());
  } catch (const tls::Error& error) {
    throw DialError(error.cause() == tls::Cause::truncated ? Cause::connect : Cause::tls, error.what());
  } catch (const std::system_error& error) {
    throw DialError(Cause::connect, error.what());
  }
}

Dialed Dialer::connect() const {
  ByteStream stream;
  if (proxy_) {
    stream = connect_to_proxy();
  } else if (options_.unix_socket.empty()) {
    stream = tcp::connect(server_.host, server_.port);
  } else {
    stream = uds::connect(options_.unix_socket);
    stream.flush();  // The first call binds the socket to this loop.
  }
  if (!secure_) return {std::move(stream), offers_http2_};
  static constexpr std::array<std::string_view, 2> protocols{"h2", "http/1.1"};
  auto layer = tls::client_layer(options_.trust, server_.host,
                                 std::span(protocols).subspan(offers_http2_ ? 0 : 1), tls_session_);
  const io::TlsLayer& agreed = *layer;
  io::add_tls_layer(stream, std::move(layer), server_.host);
  return {std::move(stream), agreed.protocol() == "h2"};
}

ByteStream Dialer::connect_to_proxy() const {
  const HostAndPort& place = proxy_->place;
  ByteStream stream = tcp::connect(place.host, place.port);
  if (proxy_->scheme == ProxyScheme::https)
    io::add_tls_layer(stream, tls::client_layer(options_.trust, place.host), place.host);
  if (!proxy_->speaks_http()) {
    open_socks_tunnel(stream, *proxy_, server_);
  } else if (!forwards_) {
    open_tunnel(stream);
  }
  return stream;
}

void Dialer::open_tunnel(const ByteStream& stream) const {
  const std::string target = server_.host + ':' + std::to_string(server_.port);
  stream.write("CONNECT " + target + " HTTP/1.1\r\nHost: " + target + "\r\n" + proxy_->authorization_line +
               "\r\n");
  stream.flush();
  ResponseHeadReader reader;
  io::Buffer input;
  Http1ResponseHead head;
  try {
    // Line by line, so that nothing after the head is taken.
    while (!reader.read(input, options_.max_header_size, head)) {
      const Bytes line = stream.read_until("\n", options_.max_header_size);
      if (line.empty()) throw DialError(Cause::connect, "the proxy has closed the connection");
      input.append(line);
    }
  } catch (const BadResponse& error) {
    throw DialError(Cause::connect, std::string("the proxy's answer is bad: ") + error.what());
  }
  if (head.status / 100 != 2)
    throw DialError(Cause::connect, "the proxy has refused with status " + std::to_string(head.status));
}

}  // namespace weft::http::client
