// Which proxy a request goes through. Any thread; nothing here waits.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include <weft/http/url.hpp>

namespace weft::http::client {

struct HostAndPort {
  static HostAndPort of(const Url& url);

  std::string host;  ///< An IPv6 address keeps its brackets.
  std::uint16_t port = 0;
};

/// The 4 or 16 bytes of a numeric host, or nothing for a name.
std::string address_bytes(std::string_view host);

/// With `socks4a` and `socks5h`, the proxy resolves names.
enum class ProxyScheme : std::uint8_t { http, https, socks4, socks4a, socks5, socks5h };

struct ProxyServer {
  /// As curl reads it: by default the scheme is http, and the port 1080, or 443 for https. Throws
  /// `std::invalid_argument`.
  explicit ProxyServer(std::string_view url);

  bool speaks_http() const noexcept { return scheme <= ProxyScheme::https; }

  ProxyScheme scheme = ProxyScheme::http;
  HostAndPort place;
  std::string credentials;         ///< "user:password", still escaped, or empty.
  std::string authorization_line;  ///< The header that carries them, with its CRLF.
};

class Proxies {
 public:
  /// With none `chosen`, the environment decides, as it is now.
  explicit Proxies(const std::optional<std::string>& chosen);

  /// Its URL, or "" for none.
  std::string_view of(const Url& url) const;

 private:
  std::string for_http_;
  std::string for_https_;
  std::optional<std::string> exceptions_;  ///< `no_proxy`. A proxy that the program has chosen has none.
};

}  // namespace weft::http::client
