#pragma once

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

}  // namespace weft
