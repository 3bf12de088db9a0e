#include "message/syntax.hpp"

#include <charconv>

#include <weft/http/headers.hpp>

namespace weft::http {

bool is_token(std::string_view text) noexcept {
  static constexpr Alphabet token("!#$%&'*+-.^_`|~");
  return !text.empty() && token.contains_all(text);
}

bool is_field_value(std::string_view text) noexcept {
  unsigned char control = 0;  // With no early exit, the compiler checks many bytes at a time.
  for (const unsigned char c : text) control |= ((c < ' ') & (c != '\t')) | (c == 0x7f);
  return control == 0;
}

bool is_authority(std::string_view text) noexcept {
  static constexpr Alphabet name("-._~%!$&'()*+,;=");
  static constexpr Alphabet literal("-._~%:");
  text = split_authority(text).first;
  const bool bracketed = text.starts_with('[') && text.ends_with(']');
  return bracketed ? literal.contains_all(text.substr(1, text.size() - 2)) : name.contains_all(text);
}

bool same_letters(const char* a, const char* b, std::size_t size) noexcept {
  return std::equal(a, a + size, b, [](char x, char y) { return x == y || to_lower(x) == to_lower(y); });
}

std::optional<char> escaped_byte(std::string_view text) noexcept {
  if (text.size() < 3 || text[0] != '%') return std::nullopt;
  unsigned char byte = 0;
  if (std::from_chars(text.data() + 1, text.data() + 3, byte, 16).ptr != text.data() + 3) return std::nullopt;
  return static_cast<char>(byte);
}

std::string percent_decode(std::string_view text, char plus) {
  std::string decoded;
  while (!text.empty()) {
    const std::optional<char> escaped = escaped_byte(text);
    decoded += escaped.value_or(text[0] == '+' ? plus : text[0]);
    text.remove_prefix(escaped ? 3 : 1);
  }
  return decoded;
}

Header Headers::Iterator::operator*() const noexcept {
  const std::size_t colon = rest_.find(':');
  std::string_view value = rest_.substr(colon + 1, rest_.find('\r', colon) - colon - 1);
  value.remove_prefix(std::min(value.find_first_not_of(" \t"), value.size()));
  return {rest_.substr(0, colon), value.substr(0, value.find_last_not_of(" \t") + 1)};
}

std::optional<std::string_view> Headers::find(std::string_view name) const noexcept {
  for (std::string_view rest = lines_; rest.size() > name.size(); rest.remove_prefix(rest.find('\n') + 1)) {
    if (rest[name.size()] != ':' || !equal_ignoring_case(rest.substr(0, name.size()), name)) continue;
    if (const Header header = *Iterator(rest); header.name.size() == name.size()) return header.value;
  }
  return std::nullopt;
}

}  // namespace weft::http
