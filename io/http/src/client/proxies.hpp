#pragma once

#include <optional>
#include <string>

#include <weft/http/url.hpp>

namespace weft::http::client {

/// Which proxy a request goes through. libcurl could read the environment itself, but it must be known
/// beforehand whether the way needs TLS. Only `no_proxy` is left to it. Any thread; nothing here waits.
class Proxies {
 public:
  /// With none `chosen`, the environment decides, as it is now.
  explicit Proxies(const std::optional<std::string>& chosen);

  /// Its URL, or "" for none.
  const std::string& of(const Url& url) const noexcept;

  /// Whether TLS may be spoken with the server or with its proxy.
  bool needs_tls(const Url& url) const noexcept;

 private:
  std::string for_http_;
  std::string for_https_;
  std::string for_loopback_;
};

}  // namespace weft::http::client
