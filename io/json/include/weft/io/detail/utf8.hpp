// UTF-8, as simdjson validates it. Any thread; nothing here waits.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace weft::io {

bool is_utf8(std::string_view text) noexcept;

inline bool is_continuation(char c) noexcept { return (c & 0xC0) == 0x80; }

/// The length of the UTF-8 character that `text` starts with, or 0 if it starts with none.
std::size_t character_length(std::string_view text) noexcept;

/// `text` with U+FFFD in place of each byte that is not part of a character.
std::string replace_invalid_utf8(std::string_view text);

}  // namespace weft::io
