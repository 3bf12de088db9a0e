#include <weft/io/detail/utf8.hpp>

#include <simdjson.h>

#include <algorithm>

namespace weft::io {
namespace {

/// simdjson keeps its code for this processor in a static, made at its first use. Made before any static of
/// the program, it also ends after a static `Runtime`.
[[gnu::constructor(101)]] void start_simdjson() { is_utf8(""); }

}  // namespace

bool is_utf8(std::string_view text) noexcept { return simdjson::validate_utf8(text.data(), text.size()); }

std::size_t character_length(std::string_view text) noexcept {
  const auto lead = static_cast<unsigned char>(text[0]);
  if (lead < 0x80) return 1;
  const std::size_t length = lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
  return text.size() >= length && is_utf8(text.substr(0, length)) ? length : 0;
}

std::string replace_invalid_utf8(std::string_view text) {
  std::string valid;
  while (!text.empty()) {
    const std::size_t length = character_length(text);
    valid += length != 0 ? text.substr(0, length) : "\xEF\xBF\xBD";
    text.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return valid;
}

}  // namespace weft::io
