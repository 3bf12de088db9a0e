#include "support/text.hpp"

#include <array>
#include <boost/locale/utf.hpp>
#include <cstdint>

namespace weft::detail {

namespace {

namespace utf = boost::locale::utf;

constexpr std::string_view replacement = "\xef\xbf\xbd";

struct Character {
  utf::code_point code;
  std::string_view bytes;
};

Character take_character(std::string_view& text) noexcept {
  const char* end = text.data();
  const utf::code_point code = utf::utf_traits<char>::decode(end, text.data() + text.size());
  if (code == utf::illegal || code == utf::incomplete) {
    text.remove_prefix(1);
    return {utf::illegal, replacement};
  }
  const std::string_view bytes(text.data(), end);  // NOLINT(bugprone-suspicious-stringview-data-usage)
  text.remove_prefix(bytes.size());
  return {code, bytes};
}

bool is_control(utf::code_point code) noexcept {
  return code < ' ' || (code >= 0x7f && code < 0xa0) || code == 0x2028 || code == 0x2029;
}

// The bits of `traits_of`.
constexpr unsigned separates = 1;   ///< It ends a word of logfmt.
constexpr unsigned may_escape = 2;  ///< It is, or may be part of, a character that needs an escape.

constexpr auto byte_traits = [] {
  std::array<std::uint8_t, 256> traits{};
  for (std::size_t byte = 0; byte < traits.size(); ++byte)
    traits[byte] = byte < ' ' || byte > '~' || byte == '"' || byte == '\\' ? may_escape : 0;
  traits[' '] = traits['='] = separates;
  return traits;
}();

/// The traits that any of its bytes has.
unsigned traits_of(std::string_view text) noexcept {
  unsigned traits = 0;
  for (const char byte : text) traits |= byte_traits[static_cast<unsigned char>(byte)];
  return traits;
}

bool needs_escape(std::string_view text, unsigned traits) noexcept {
  while ((traits & may_escape) != 0 && !text.empty()) {
    const utf::code_point code = take_character(text).code;
    if (code == utf::illegal || code == '"' || code == '\\' || is_control(code)) return true;
  }
  return false;
}

}  // namespace

std::string as_utf8(std::string_view text) {
  if ((traits_of(text) & may_escape) == 0) return std::string(text);
  std::string valid;
  while (!text.empty()) valid += take_character(text).bytes;
  return valid;
}

bool needs_no_escape(std::string_view text) noexcept { return !needs_escape(text, traits_of(text)); }

void append_word(std::string& out, std::string_view text) {
  const unsigned traits = traits_of(text);
  if (text.empty() || (traits & separates) != 0 || needs_escape(text, traits))
    return append_quoted(out, text);
  out += text;
}

void append_quoted(std::string& out, std::string_view text) {
  out += '"';
  if (needs_no_escape(text)) {
    out += text;
    text = {};
  }
  while (!text.empty()) {
    const auto [code, bytes] = take_character(text);
    if (code == '"' || code == '\\' || code == '\n') {
      out += {'\\', code == '\n' ? 'n' : bytes.front()};
    } else if (is_control(code)) {
      out += "\\u";
      for (const int shift : {12, 8, 4, 0}) out += "0123456789abcdef"[(code >> shift) % 16];
    } else {
      out += bytes;
    }
  }
  out += '"';
}

}  // namespace weft::detail
