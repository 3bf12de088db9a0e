// simdjson tells neither where a text goes wrong nor where a value stood. These go over the text again to
// find out, a byte at a time and without recursion.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include <weft/io/json/errors.hpp>

namespace weft::json::detail {

/// The length of the UTF-8 character that `text` starts with, or 0 if it starts with none.
std::size_t character_length(std::string_view text) noexcept;

/// Throws the first `Error` in `text`. With none, returns the text with each integer of more than 64 bits
/// spelled as a double, the only way in which simdjson takes it.
std::string check_syntax(std::string_view text);

/// An error at the value, key or bracket of valid `text` that has `tokens` others before it.
Error error_at_token(std::string_view text, std::size_t tokens, std::string reason, std::string path);

}  // namespace weft::json::detail
