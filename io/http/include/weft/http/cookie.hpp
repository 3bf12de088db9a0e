#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string_view>

namespace weft::http {

enum class SameSite : std::uint8_t { strict, lax, none };

/// By default a cookie lasts until the browser closes, and is kept from scripts, from other sites' requests
/// and from connections in clear text.
struct CookieOptions {
  std::optional<std::chrono::seconds> max_age{};
  std::string_view path = "/";
  /// Empty for the host that set it, and none of its subdomains.
  std::string_view domain{};
  /// Browsers send it only over HTTPS, and most of them to localhost.
  bool secure = true;
  bool http_only = true;
  SameSite same_site = SameSite::lax;
};

}  // namespace weft::http
