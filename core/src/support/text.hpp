// Text from anyone, made fit for a line of a report.
#pragma once

#include <string>
#include <string_view>

namespace weft::detail {

/// `text` with U+FFFD for each byte that is not UTF-8.
std::string as_utf8(std::string_view text);

/// Appends `text` as a JSON string, which logfmt reads too. It is valid UTF-8, and has no character that
/// breaks a line or commands a terminal.
void append_quoted(std::string& out, std::string_view text);

/// Whether `append_quoted` would only add the quotes.
bool needs_no_escape(std::string_view text) noexcept;

/// Appends `text` as a name or a value of logfmt, in quotes only if it needs them.
void append_word(std::string& out, std::string_view text);

}  // namespace weft::detail
