#pragma once

#include <cstddef>

#include <weft/flow/flow.hpp>
#include <weft/io/bytes.hpp>
#include <weft/io/codec_errors.hpp>

namespace weft {

/// The lines in `chunks`, however those are cut, each without its LF or CRLF. The last needs no newline, and
/// a byte order mark at the start is dropped. A line that is kept does not keep its chunk alive. A run fails
/// with `TooLong` as soon as a line has more than `limit` bytes. Never waits. Any thread.
Flow<Bytes> split_lines(const Flow<Bytes>& chunks, std::size_t limit = default_line_limit);

}  // namespace weft
