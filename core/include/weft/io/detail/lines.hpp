#pragma once

#include <cstddef>
#include <string_view>

namespace weft::io {

inline constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";

/// What a line says: `raw` without its newline and, if it is the stream's first, without a byte order mark.
/// `raw` may also be the beginning of a line, and the result is then no longer than that of the whole.
constexpr std::string_view text_of_line(std::string_view raw, bool first) noexcept {
  if (first && raw.starts_with(byte_order_mark)) raw.remove_prefix(byte_order_mark.size());
  if (raw.ends_with('\n')) raw.remove_suffix(1);
  if (raw.ends_with('\r')) raw.remove_suffix(1);
  return raw;
}

/// Whether what is left at the end of a stream, after the last newline, is a line.
constexpr bool is_last_line(std::string_view rest, bool first) noexcept {
  return !text_of_line(rest, first).empty();
}

/// Whether the line that `raw` begins has more than `limit` bytes. Part of a byte order mark proves nothing.
constexpr bool exceeds(std::string_view raw, bool first, std::size_t limit) noexcept {
  return raw.size() > limit && text_of_line(raw, first).size() > limit &&
         !(first && std::string_view("\xEF\xBB").starts_with(raw));
}

}  // namespace weft::io
