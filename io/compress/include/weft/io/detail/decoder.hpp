#pragma once

#include <cstddef>
#include <memory>
#include <string_view>

#include <weft/ext/function_ref.hpp>
#include <weft/io/ext/buffer.hpp>
#include <weft/io/gzip.hpp>

namespace weft::io {

/// Reads one compressed input as it comes, and names whatever is wrong with it. One task at a time, on any
/// thread.
class Decoder {
 public:
  Decoder(const Decoder&) = delete;
  Decoder& operator=(const Decoder&) = delete;
  virtual ~Decoder() = default;

  /// Gives `sink` what `input` decodes to. Returns false as soon as the sink does. It counts as a wait.
  bool read(std::string_view input, ext::FunctionRef<bool(Bytes&&)> sink);

  /// Throws unless the input may end here.
  virtual void finish() const = 0;

 protected:
  Decoder(Compression format, std::size_t limit) noexcept : format_(format), limit_(limit) {}

  /// Takes from `input`, and adds to `output`, which has room. Returns whether the library may have more to
  /// give without more input.
  virtual bool step(std::string_view& input, Buffer& output) = 0;

  Compression format() const noexcept { return format_; }
  bool has_output_left() const noexcept { return output_left_; }

 private:
  Bytes decode(std::string_view& input, std::size_t most);

  const Compression format_;
  const std::size_t limit_;
  std::size_t produced_ = 0;
  bool output_left_ = false;
};

/// More than `limit` bytes of output throw `OutputTooLarge`.
std::unique_ptr<Decoder> make_decoder(Compression format, std::size_t limit);

[[noreturn]] void throw_too_large(Compression format, std::size_t limit);

}  // namespace weft::io
