#pragma once

#include <cstddef>
#include <stdexcept>

namespace weft {

/// The input of a decoder is not what it should be.
struct CorruptData : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// The input of a decoder is right as far as it goes, but ends too early.
struct TruncatedData : CorruptData {
  using CorruptData::CorruptData;
};

/// The output of a decoder would pass its limit.
struct OutputTooLarge : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// A line, or whatever else was being read, is longer than its limit.
struct TooLong : std::length_error {
  using std::length_error::length_error;
};

inline constexpr std::size_t default_line_limit = std::size_t{1} << 20;

}  // namespace weft
