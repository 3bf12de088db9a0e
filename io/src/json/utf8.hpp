#pragma once

#include <string_view>

namespace weft::io {

/// Any thread; never waits.
bool is_utf8(std::string_view text) noexcept;

}  // namespace weft::io
