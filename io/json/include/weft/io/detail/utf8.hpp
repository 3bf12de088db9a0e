#pragma once

#include <cstddef>
#include <string_view>

namespace weft::io {

/// Any thread; never waits.
bool is_utf8(std::string_view text) noexcept;

inline bool is_continuation(char c) noexcept { return (c & 0xC0) == 0x80; }

/// The length of the UTF-8 character that `text` starts with, or 0 if it starts with none.
std::size_t character_length(std::string_view text) noexcept;

}  // namespace weft::io
