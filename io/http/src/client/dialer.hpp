#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>

#include <weft/io/ext/tls_layers.hpp>

#include "client/attempt.hpp"
#include "client/proxies.hpp"

namespace weft::http::client {

/// No connection was made.
struct DialError : std::runtime_error {
  DialError(Cause its_cause, const std::string& why) : runtime_error(why), cause(its_cause) {}
  Cause cause;
};

/// A connection that is ready for its first request.
struct Dialed {
  ByteStream stream;
  bool http2 = false;
};

/// Makes connections to one origin: directly, through a proxy or on a Unix socket. One loop only.
class Dialer {
 public:
  /// `proxy` is its URL, or "" for none. Throws `DialError` if that is a bad one. Never waits.
  Dialer(const ClientOptions& options, const Url& url, std::string_view proxy, bool for_upgrades);

  /// Waits for up to `connect_timeout`. Throws `DialError`.
  Dialed dial() const;

  bool offers_http2() const noexcept { return offers_http2_; }

  /// The proxy to which requests are to be sent with their whole URL, or null.
  const ProxyServer* forwarding_proxy() const noexcept { return forwards_ ? &*proxy_ : nullptr; }

 private:
  Dialed connect() const;
  ByteStream connect_to_proxy() const;
  void open_tunnel(const ByteStream& stream) const;

  const ClientOptions& options_;
  const HostAndPort server_;
  const bool secure_;
  const bool offers_http2_;
  std::optional<ProxyServer> proxy_;
  bool forwards_ = false;
  const std::shared_ptr<tls::SavedSession> tls_session_ = std::make_shared<tls::SavedSession>();
};

}  // namespace weft::http::client
