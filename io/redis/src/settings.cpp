#include "settings.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <stdexcept>

namespace weft::redis::detail {
namespace {

void require_of_url(bool holds, const char* rule) {
  if (!holds) throw std::invalid_argument(std::string("bad URL for Redis: ") + rule);
}

template <class Number>
Number number_in(std::string_view text, const char* rule, int base = 10) {
  Number value{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value, base);
  require_of_url(error == std::errc() && end == text.end(), rule);
  return value;
}

std::string unescaped(std::string_view text) {
  constexpr const char* rule = "% needs two hex digits; write %25 for % itself";
  std::string plain;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (text[at] != '%') {
      plain += text[at];
      continue;
    }
    require_of_url(at + 2 < text.size(), rule);
    plain += static_cast<char>(number_in<std::uint8_t>(text.substr(at + 1, 2), rule, 16));
    at += 2;
  }
  return plain;
}

/// Removes the part from the separator at `at` on, and returns it without the separator.
std::string_view cut(std::string_view& text, std::size_t at) {
  if (at == std::string_view::npos) return {};
  return std::exchange(text, text.substr(0, at)).substr(at + 1);
}

}  // namespace

Settings::Settings(std::string_view url, Options its_options) : options(std::move(its_options)) {
  constexpr std::string_view blank = " \t\r\n";
  url = url.substr(0, url.find_last_not_of(blank) + 1);
  url.remove_prefix(std::min(url.find_first_not_of(blank), url.size()));

  const std::size_t colon = url.find("://");
  std::string scheme(url.substr(0, colon));
  for (char& c : scheme) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  secure = scheme == "rediss";
  require_of_url(colon != std::string_view::npos && (scheme == "redis" || secure || scheme == "unix"),
                 "it must begin with redis://, rediss:// or unix://");
  require_of_url(!secure || options.tls, "rediss:// needs Options::tls");
  require_of_url(secure || !options.tls, "Options::tls needs rediss://");
  url.remove_prefix(colon + 3);

  // The last @, since passwords are often pasted in as they are.
  if (const std::size_t at = url.rfind('@');
      at != std::string_view::npos && (scheme != "unix" || url[0] != '/')) {
    std::string_view login = std::exchange(url, url.substr(at + 1)).substr(0, at);
    // A single word is a password, as for redis-cli.
    const std::size_t split = login.find(':');
    password = unescaped(split != std::string_view::npos ? cut(login, split) : std::exchange(login, {}));
    user = unescaped(login);
  }

  const std::string_view query = cut(url, url.find('?'));
  require_of_url(query.empty() || query.starts_with("db="), "its query can only be db=NUMBER");
  std::string_view index = query.substr(query.empty() ? 0 : 3);
  if (scheme == "unix") {
    path = unescaped(url);
    require_of_url(!path.empty(), "it has no path");
  } else {
    if (const std::string_view in_path = cut(url, url.find('/')); !in_path.empty()) index = in_path;
    const std::string_view digits = url.ends_with(']') ? "" : cut(url, url.rfind(':'));
    if (!digits.empty()) port = number_in<std::uint16_t>(digits, "its port is no number up to 65535");
    if (url.starts_with('[') && url.ends_with(']')) url = url.substr(1, url.size() - 2);
    host = url.empty() ? "localhost" : url;
  }
  if (!index.empty()) database = number_in<unsigned>(index, "its database is no number");
  if (options.dedicated_connections == 0)
    throw std::invalid_argument("dedicated_connections must not be zero");
}

}  // namespace weft::redis::detail
