// The grammar inside header values: lists, parameters and dates.
#pragma once

#include <algorithm>
#include <ctime>
#include <optional>
#include <string>
#include <string_view>

#include <weft/http/headers.hpp>

#include "message/syntax.hpp"

namespace weft::http {

/// Removes and returns what comes before the first `separator`, which goes too.
inline std::string_view cut(std::string_view& text, char separator) noexcept {
  const std::string_view front = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(front.size() + 1, text.size()));
  return front;
}

inline std::string_view trim(std::string_view text) noexcept {
  while (text.starts_with(' ') || text.starts_with('\t')) text.remove_prefix(1);
  while (text.ends_with(' ') || text.ends_with('\t')) text.remove_suffix(1);
  return text;
}

inline bool starts_ignoring_case(std::string_view text, std::string_view start) noexcept {
  return equal_ignoring_case(text.substr(0, start.size()), start);
}

inline bool ends_ignoring_case(std::string_view text, std::string_view end) noexcept {
  return text.size() >= end.size() && equal_ignoring_case(text.substr(text.size() - end.size()), end);
}

/// As browsers write an origin: with no last slash and no default port.
inline std::string_view plain_origin(std::string_view origin) noexcept {
  if (origin.ends_with('/')) origin.remove_suffix(1);
  const bool secure = starts_ignoring_case(origin, "https:");
  const std::string_view port = secure ? ":443" : ":80";
  if ((secure || starts_ignoring_case(origin, "http:")) && origin.ends_with(port))
    origin.remove_suffix(port.size());
  return origin;
}

/// "text/html" of "text/html; charset=utf-8".
inline std::string_view without_parameters(std::string_view value) noexcept { return trim(cut(value, ';')); }

/// As `cut`, but a separator between double quotes is none, and the part is trimmed.
std::string_view cut_element(std::string_view& text, char separator) noexcept;

/// Whether `test` holds for an element of the comma-separated lists in all the headers called `name`.
template <class F>
bool any_element(Headers headers, std::string_view name, F&& test) {
  if (!headers.find(name)) return false;
  for (Header header : headers) {
    if (!equal_ignoring_case(header.name, name)) continue;
    while (!header.value.empty()) {
      if (test(cut_element(header.value, ','))) return true;
    }
  }
  return false;
}

/// The parameter `name` of a value such as `form-data; name="a"`, without its quotes.
std::optional<std::string> find_value_parameter(std::string_view value, std::string_view name);

/// Replaces with %XX each byte that is not in `kept`.
std::string percent_encode(std::string_view text, const Alphabet& kept);

using DateText = std::array<char, 64>;

/// "Sun, 06 Nov 1994 08:49:37 GMT", in `room`.
std::string_view format_date(std::time_t time, DateText& room) noexcept;

/// Reads that form, and the two obsolete ones.
std::optional<std::time_t> parse_date(std::string_view text);

class Response;

/// Names `header` in the response's `Vary`, unless it is there.
void add_vary(Response& response, std::string_view header);

}  // namespace weft::http
