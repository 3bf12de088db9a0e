// Both functions run a small input in place and `offload` a large one, so both count as waits and are
// cancelled as `offload` is. Any thread.
#pragma once

#include <cstddef>
#include <stdexcept>
#include <string_view>

#include <weft/io/bytes.hpp>
#include <weft/io/codec_errors.hpp>

namespace weft {

struct GzipOptions {
  /// From 0, which only stores, to 12.
  int level = 6;
};

struct GunzipOptions {
  std::size_t max_size = std::size_t{256} << 20;
};

/// Compresses `data` into one gzip member. Throws `std::invalid_argument` for a level that does not exist.
Bytes gzip(std::string_view data, const GzipOptions& options = {});

/// Decompresses all the members of `data`. Throws `CorruptData` or `OutputTooLarge`, and never returns a
/// part.
Bytes gunzip(std::string_view data, const GunzipOptions& options = {});

}  // namespace weft
