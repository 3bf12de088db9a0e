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
  if (lead < 0xC2 || lead > 0xF4 || text.size() < length) return 0;
  // The second byte's bounds rule out overlong forms, surrogates and what lies past U+10FFFF.
  const auto second = static_cast<unsigned char>(text[1]);
  if (second < (lead == 0xE0 ? 0xA0 : lead == 0xF0 ? 0x90 : 0x80)) return 0;
  if (second > (lead == 0xED ? 0x9F : lead == 0xF4 ? 0x8F : 0xBF)) return 0;
  return std::ranges::all_of(text.substr(2, length - 2), is_continuation) ? length : 0;
}

}  // namespace weft::io
