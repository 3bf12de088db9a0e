#pragma once

#define ZLIB_CONST
#include <zlib.h>

#include <cstddef>
#include <string>
#include <string_view>

#include <weft/io/detail/decoder.hpp>

namespace weft::io {

/// The decoder for gzip, zlib and raw deflate.
class Inflater final : public Decoder {
 public:
  /// `offset` is how much of the input came before.
  Inflater(Compression format, std::size_t limit, std::size_t offset = 0);
  ~Inflater() override;

  /// Lets one raw stream follow another, as gzip's members may.
  void allow_many_streams() noexcept { allows_many_ = true; }

  /// What follows the end is then no fault, unless it begins as another gzip member does.
  void ignore_trailing_data() noexcept { ignores_trailing_data_ = true; }

  void finish() const override;

 private:
  enum class Position : std::uint8_t { inside, after_end, padding };

  bool step(std::string_view& input, Buffer& output) override;
  bool enter(std::string_view& input);
  std::string subject() const;
  [[noreturn]] void throw_no_header() const;

  std::size_t start_;  ///< Where in the input the current member begins, or the latest one ended.
  Position position_ = Position::inside;
  bool allows_many_ = false;
  bool ignores_trailing_data_ = false;
  z_stream zlib_{};
};

}  // namespace weft::io
