#include <weft/http/request.hpp>
#include <weft/http/response.hpp>

#include "message/field_value.hpp"

namespace weft::http {
namespace {

/// Why a browser would silently drop this cookie, or null.
const char* find_fault(std::string_view name, std::string_view encoded, const CookieOptions& options) {
  static constexpr Alphabet domain("-._");
  if (!is_token(name)) return "the name is no token";
  if (name.size() + encoded.size() > 4096) return "it is larger than 4096 bytes";
  if (!options.path.starts_with('/')) return "the path does not begin with /";
  if (!domain.contains_all(options.domain)) return "the domain is not a host name";
  if (options.same_site == SameSite::none && !options.secure) return "SameSite::none needs secure";
  const bool is_host_only = starts_ignoring_case(name, "__Host-");
  if (!options.secure && (is_host_only || starts_ignoring_case(name, "__Secure-")))
    return "its prefix needs secure";
  if (is_host_only && (options.path != "/" || !options.domain.empty())) {
    return "its prefix needs the path / and no domain";
  }
  return nullptr;
}

}  // namespace

std::optional<std::string> Request::cookie(std::string_view name) const {
  for (Header header : headers_) {
    if (!equal_ignoring_case(header.name, "Cookie")) continue;
    while (!header.value.empty()) {
      std::string_view pair = cut(header.value, ';');
      if (pair.find('=') == std::string_view::npos || trim(cut(pair, '=')) != name) continue;
      pair = trim(pair);
      if (pair.size() >= 2 && pair.starts_with('"') && pair.ends_with('"'))
        pair = pair.substr(1, pair.size() - 2);
      return percent_decode(pair, '+');
    }
  }
  return std::nullopt;
}

Response& Response::set_cookie(std::string_view name, std::string_view value,
                               const CookieOptions& options) & {
  static constexpr Alphabet in_value("!#$&'()*+-./:<=>?@[]^_`{|}~");
  static constexpr Alphabet in_path("!$%&'()*+,-./:=@_~");
  const std::string encoded = percent_encode(value, in_value);
  if (const char* fault = find_fault(name, encoded, options)) {
    throw std::invalid_argument("cookie \"" + std::string(name) + "\": " + fault);
  }
  std::string line = std::string(name) + '=' + encoded + "; Path=" + percent_encode(options.path, in_path);
  if (!options.domain.empty()) line.append("; Domain=").append(options.domain);
  if (options.max_age)
    line += "; Max-Age=" + std::to_string(std::max<std::int64_t>(options.max_age->count(), 0));
  if (options.secure) line += "; Secure";
  if (options.http_only) line += "; HttpOnly";
  line += "; SameSite=";
  line += std::array{"Strict", "Lax", "None"}[static_cast<std::size_t>(options.same_site)];
  return add_header("Set-Cookie", line);
}

}  // namespace weft::http
