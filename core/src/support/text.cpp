#include "support/text.hpp"

#include <algorithm>
#include <boost/locale/utf.hpp>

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

constexpr auto is_plain_ascii = [](char c) { return c >= ' ' && c <= '~' && c != '"' && c != '\\'; };

}  // namespace

std::string as_utf8(std::string_view text) {
  std::string valid;
  while (!text.empty()) valid += take_character(text).bytes;
  return valid;
}

bool needs_no_escape(std::string_view text) noexcept {
  text.remove_prefix(std::ranges::find_if_not(text, is_plain_ascii) - text.begin());
  while (!text.empty()) {
    const utf::code_point code = take_character(text).code;
    if (code == utf::illegal || code == '"' || code == '\\' || is_control(code)) return false;
  }
  return true;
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
