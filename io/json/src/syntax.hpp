// simdjson tells neither where a text goes wrong nor where a value stood. These go over the text again to
// find out, a byte at a time and without recursion.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include <weft/io/json/errors.hpp>

namespace weft::json::detail {

// Parts of the reasons that `check_syntax` gives.
inline constexpr std::string_view ends_early = ", but the text ends";
inline constexpr std::string_view end_of_text = "the end of the text";

inline bool is_digit(char c) noexcept { return c >= '0' && c <= '9'; }

/// Where the string that opens at `at`, in valid JSON, has its closing quote.
inline std::size_t end_of_string(std::string_view text, std::size_t at) noexcept {
  for (++at; text[at] != '"'; ++at) at += text[at] == '\\';
  return at;
}

/// Throws the first `Error` in `text`. With none, returns the text with each integer of more than 64 bits
/// spelled as a double, the only way in which simdjson takes it.
std::string check_syntax(std::string_view text);

/// An error at the value, key or bracket of valid `text` that has `tokens` others before it.
Error error_at_token(std::string_view text, std::size_t tokens, std::string reason, std::string path);

}  // namespace weft::json::detail
