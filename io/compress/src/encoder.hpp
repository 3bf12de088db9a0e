#pragma once

#include <cstdint>
#include <memory>
#include <string_view>

#include <weft/io/gzip.hpp>

namespace weft::io {

enum class Flush : std::uint8_t {
  none,    ///< The data may be held back.
  sync,    ///< The output so far decodes to all the data so far.
  finish,  ///< The stream ends.
};

/// Writes one compressed stream. One task at a time, on any thread.
class Encoder {
 public:
  Encoder() = default;
  Encoder(const Encoder&) = delete;
  Encoder& operator=(const Encoder&) = delete;
  virtual ~Encoder() = default;

  /// The next bytes of the stream, if there are any yet. It counts as a wait. After an exception, or
  /// `Flush::finish`, nothing more may be written.
  virtual Bytes write(std::string_view data, Flush flush) = 0;
};

/// Throws `std::invalid_argument` for a level that does not exist.
std::unique_ptr<Encoder> make_encoder(Compression format, int level);

inline bool is_deflate(Compression format) noexcept { return format <= Compression::raw; }

}  // namespace weft::io
