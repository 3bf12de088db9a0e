#pragma once

#include <cstdint>
#include <memory>
#include <string_view>

#include <weft/io/gzip.hpp>

#include <weft/io/ext/buffer.hpp>
#include "encoder.hpp"

struct z_stream_s;

namespace weft::io {

/// Writes one stream of deflate data.
///
/// libdeflate is the faster library, but only makes whole streams. So it compresses pieces, on all cores,
/// and they are joined. A small chunk that must be flushed goes to zlib, which can refer to earlier chunks.
class Deflater final : public Encoder {
 public:
  /// Throws `std::invalid_argument` for a level that does not exist.
  Deflater(Compression format, int level);

  Bytes write(std::string_view data, Flush flush) override;

 private:
  struct EndZlib {
    void operator()(z_stream_s* stream) const noexcept;
  };

  Bytes encode(std::string_view data, Flush flush);
  void add_with_zlib(std::string_view data, Buffer& output);
  void add_in_pieces(std::string_view data, bool last, Buffer& output);
  std::string_view take_header() noexcept;
  void add_trailer(Buffer& output) const;

  const Compression format_;
  const int level_;
  bool begun_ = false;
  std::uint32_t checksum_;
  std::uint32_t size_ = 0;  ///< It wraps, as gzip's does.
  Buffer held_;
  std::unique_ptr<z_stream_s, EndZlib> zlib_;  ///< Null unless zlib wrote the latest data.
};

}  // namespace weft::io
