// Bytes as text (RFC 4648). Any thread; nothing here waits.
//
// The decoders skip white space and a leading byte order mark. Anything else that does not belong throws
// `CorruptData`, which gives its offset.
#pragma once

#include <string>
#include <string_view>

#include <weft/io/codec_errors.hpp>

namespace weft {

/// In lower case.
std::string to_hex(std::string_view bytes);

/// Takes either case.
std::string from_hex(std::string_view text);

/// On one line, with padding.
std::string to_base64(std::string_view bytes);

/// With `-` and `_` for `+` and `/`, and no padding: safe in URLs, cookies and file names.
std::string to_base64url(std::string_view bytes);

/// Takes either alphabet, with or without padding.
std::string from_base64(std::string_view text);

}  // namespace weft
