#include "message/field_value.hpp"

#include <array>
#include <clocale>

#include <weft/http/response.hpp>

namespace weft::http {
namespace {

constexpr std::array<const char*, 3> date_formats{"%a, %d %b %Y %H:%M:%S GMT", "%A, %d-%b-%y %H:%M:%S GMT",
                                                  "%a %b %e %H:%M:%S %Y"};

/// The program's own locale may have other names for days and months.
locale_t c_locale() noexcept {
  static const locale_t locale = newlocale(LC_ALL_MASK, "C", nullptr);
  return locale;
}

/// Browsers escape nothing with a backslash, and other clients only these two. So any other is a character.
bool is_quoted_pair(std::string_view text) noexcept {
  if (text.starts_with("\\\\")) return true;
  return text.starts_with("\\\"") && text.size() > 2 && !text.substr(2).starts_with("; filename=");
}

}  // namespace

std::string_view cut_element(std::string_view& text, char separator) noexcept {
  std::size_t end = 0;
  for (bool quoted = false; end < text.size() && (quoted || text[end] != separator); ++end) {
    if (text[end] == '"') quoted = !quoted;
    if (quoted && is_quoted_pair(text.substr(end))) ++end;
  }
  const std::string_view front = text.substr(0, end);
  text.remove_prefix(std::min(end + 1, text.size()));
  return trim(front);
}

std::optional<std::string> find_value_parameter(std::string_view value, std::string_view name) {
  for (cut(value, ';'); !value.empty();) {
    std::string_view parameter = cut_element(value, ';');
    if (!equal_ignoring_case(trim(cut(parameter, '=')), name)) continue;
    parameter = trim(parameter);
    if (!parameter.starts_with('"')) return std::string(parameter);
    std::string text;
    for (std::size_t at = 1; at < parameter.size() && parameter[at] != '"'; ++at) {
      if (is_quoted_pair(parameter.substr(at))) ++at;
      text += parameter[at];
    }
    return text;
  }
  return std::nullopt;
}

std::string percent_encode(std::string_view text, const Alphabet& kept) {
  constexpr std::string_view digits = "0123456789ABCDEF";
  std::string encoded;
  for (const char& c : text) {
    const auto byte = static_cast<unsigned char>(c);
    if (kept.contains_all({&c, 1})) {
      encoded += c;
    } else {
      encoded += {'%', digits[byte / 16], digits[byte % 16]};
    }
  }
  return encoded;
}

std::string_view format_date(std::time_t time, DateText& room) noexcept {
  std::tm parts{};
  gmtime_r(&time, &parts);
  return {room.data(), strftime_l(room.data(), room.size(), date_formats[0], &parts, c_locale())};
}

std::optional<std::time_t> parse_date(std::string_view text) {
  const std::string terminated(text);
  for (const char* format : date_formats) {
    std::tm parts{};
    const char* end = strptime_l(terminated.c_str(), format, &parts, c_locale());
    if (end != nullptr && *end == '\0') return timegm(&parts);
  }
  return std::nullopt;
}

void add_vary(Response& response, std::string_view header) {
  const auto covers = [&](std::string_view named) {
    return named == "*" || equal_ignoring_case(named, header);
  };
  if (!any_element(response.headers(), "Vary", covers)) response.add_header("Vary", header);
}

}  // namespace weft::http
