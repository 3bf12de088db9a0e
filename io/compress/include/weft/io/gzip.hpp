// Compression of whole buffers. These run a small input in place and `offload` a large one, so they count as
// waits and are cancelled as `offload` is. Any thread.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include <weft/io/bytes.hpp>
#include <weft/io/codec_errors.hpp>

namespace weft {

/// The first three hold deflate data, and differ in what stands around it.
enum class Compression : std::uint8_t {
  gzip,    ///< RFC 1952
  zlib,    ///< RFC 1950, which HTTP calls "deflate"
  raw,     ///< RFC 1951 alone, with no checksum
  zstd,    ///< RFC 8878
  brotli,  ///< RFC 7932, which HTTP calls "br". It has no checksum.
};

struct GzipOptions {
  /// From 0, which only stores, to 12. For zstd it is from 1 to 19, and for brotli from 0 to 11.
  int level = 6;
};

struct GunzipOptions {
  std::size_t max_size = std::size_t{256} << 20;
};

/// Compresses `data` into one stream or gzip member. A large input is cut into pieces, between which
/// cancellation is noticed, and which for deflate use every core. Throws `std::invalid_argument` for a level
/// that does not exist.
Bytes compress(Compression format, std::string_view data, const GzipOptions& options = {});

/// Decompresses all of `data`, which for gzip may be many members, and for zstd many frames. Throws
/// `TruncatedData`, `CorruptData` or `OutputTooLarge`, and never returns a part.
Bytes decompress(Compression format, std::string_view data, const GunzipOptions& options = {});

inline Bytes gzip(std::string_view data, const GzipOptions& options = {}) {
  return compress(Compression::gzip, data, options);
}

inline Bytes gunzip(std::string_view data, const GunzipOptions& options = {}) {
  return decompress(Compression::gzip, data, options);
}

}  // namespace weft
