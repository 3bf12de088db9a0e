#pragma once

#include <cstddef>

namespace weft::io {

/// The room that `leave_open` needs after the stream.
inline constexpr std::size_t leave_open_room = 16;

/// Changes a whole deflate stream so that another can follow it as part of the same: its last block stops
/// being the last, and an empty stored block pads it to a byte. Returns the new size. The stream must be a
/// compressor's own output, for nothing is checked.
std::size_t leave_open(char* stream, std::size_t size);

}  // namespace weft::io
