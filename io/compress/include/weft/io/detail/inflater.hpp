#pragma once

#define ZLIB_CONST
#include <zlib.h>

#include <cstddef>
#include <string>
#include <string_view>

#include <weft/ext/function_ref.hpp>
#include <weft/io/gzip.hpp>

namespace weft::io {

/// Reads one compressed input as it comes, and names whatever is wrong with it. One task at a time, on any
/// thread.
class Inflater {
 public:
  /// `offset` is how much of the input came before.
  Inflater(Compression format, std::size_t limit, std::size_t offset = 0);
  Inflater(const Inflater&) = delete;
  Inflater& operator=(const Inflater&) = delete;
  ~Inflater();

  /// Gives `sink` what `input` decodes to. Returns false as soon as the sink does. It counts as a wait.
  bool read(std::string_view input, ext::FunctionRef<bool(Bytes&&)> sink);

  /// Throws unless the input may end here.
  void finish() const;

 private:
  enum class Position : std::uint8_t { inside, after_end, padding };

  Bytes step(std::string_view& input, std::size_t most);
  bool enter(std::string_view& input);
  std::string subject() const;
  [[noreturn]] void throw_no_header() const;

  const Compression format_;
  const std::size_t limit_;
  std::size_t start_;  ///< Where in the input the current member begins, or the latest one ended.
  std::size_t produced_ = 0;
  Position position_ = Position::inside;
  bool output_left_ = false;  ///< zlib may have more to give without more input.
  z_stream zlib_{};
};

[[noreturn]] void throw_too_large(Compression format, std::size_t limit);

}  // namespace weft::io
