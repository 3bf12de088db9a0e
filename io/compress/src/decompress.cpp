#include <libdeflate.h>

#include <algorithm>
#include <limits>
#include <memory>
#include <new>
#include <optional>

#include <weft/io/gzip.hpp>

#include <weft/io/detail/inflater.hpp>
#include <weft/io/detail/output.hpp>
#include <weft/io/detail/owned.hpp>
#include <weft/io/detail/work.hpp>
#include "encoder.hpp"

namespace weft {
namespace {

constexpr std::size_t best_ratio = 1032;
constexpr std::size_t good_ratio = 8;

/// libdeflate reads a few zeros past the end of a truncated input, and must have room for what they decode
/// to.
constexpr std::size_t overrun = 16 * best_ratio;

/// Nothing waits while it uses the thread's state.
libdeflate_decompressor* decompressor() {
  thread_local io::Owned<libdeflate_decompressor, libdeflate_free_decompressor> state;
  if (!state) state.reset(libdeflate_alloc_decompressor());
  return state ? state.get() : throw std::bad_alloc();
}

/// For gzip, the size that the last member claims. It is right for most inputs.
std::size_t likely_size(Compression format, std::string_view data) {
  if (format != Compression::gzip) return data.size() * good_ratio;
  std::size_t size = 0;
  for (std::size_t i = 1; i <= std::min<std::size_t>(4, data.size()); ++i) {
    size = size << 8 | static_cast<unsigned char>(data[data.size() - i]);
  }
  return std::min(size, data.size() * best_ratio);
}

/// One input, decoded by libdeflate. That must have room for a whole member, and starts again if it had not.
class Decoding {
 public:
  Decoding(Compression format, std::string_view data, std::size_t limit)
      : format_(format), data_(data), limit_(std::min(limit, std::numeric_limits<std::size_t>::max() / 2)) {}

  /// Nothing if the output is longer than the limit.
  std::optional<Bytes> run() {
    io::reserve_output(output_, std::min(likely_size(format_, data_), limit_));
    for (;;) {
      const std::size_t allowed = limit_ - output_.size() + overrun;
      const std::size_t room = std::min(output_.room(), allowed);
      const libdeflate_result result = next_member(room);
      if (result == LIBDEFLATE_INSUFFICIENT_SPACE) {
        if (room == allowed) return std::nullopt;
        io::reserve_output(output_, std::min(allowed, good_ratio * std::max(room, data_.size())));
      } else if (result != LIBDEFLATE_SUCCESS) {
        throw_cause();
      } else if (output_.size() > limit_) {
        return std::nullopt;
      } else if (at_end()) {
        // The spare room of a large block has no pages yet, so it is not worth a copy.
        return output_.size() > 8 * io::huge_page ? output_.take(output_.size()) : output_.take_compact();
      }
      checkpoint();
    }
  }

 private:
  libdeflate_result next_member(std::size_t room) {
    const auto decode = format_ == Compression::gzip   ? libdeflate_gzip_decompress_ex
                        : format_ == Compression::zlib ? libdeflate_zlib_decompress_ex
                                                       : libdeflate_deflate_decompress_ex;
    const std::string_view rest = data_.substr(offset_);
    std::size_t read = 0;
    std::size_t written = 0;
    const auto result =
        decode(decompressor(), rest.data(), rest.size(), output_.end(), room, &read, &written);
    if (result != LIBDEFLATE_SUCCESS) return result;
    if (format_ != Compression::gzip && read != rest.size()) return LIBDEFLATE_BAD_DATA;
    offset_ += read;
    output_.commit(written);
    return result;
  }

  bool at_end() const noexcept { return data_.find_first_not_of('\0', offset_) == std::string_view::npos; }

  /// libdeflate only says that the data is bad. zlib says why, and stops at the same place or sooner.
  [[noreturn]] void throw_cause() {
    output_.clear();
    io::Inflater inflater(format_, std::numeric_limits<std::size_t>::max(), offset_);
    inflater.read(data_.substr(offset_), [](Bytes&&) { return true; });
    inflater.finish();
    throw CorruptData("decompress: the data from byte " + std::to_string(offset_) + " is corrupt");
  }

  const Compression format_;
  const std::string_view data_;
  const std::size_t limit_;
  std::size_t offset_ = 0;
  io::Buffer output_;
};

}  // namespace

Bytes decompress(Compression format, std::string_view data, const GunzipOptions& options) {
  if (!io::is_deflate(format)) {
    const std::unique_ptr<io::Decoder> decoder = io::make_decoder(format, options.max_size);
    io::Buffer output;
    checkpoint();
    decoder->read(data, [&](Bytes&& piece) {
      output.append(piece);
      return true;
    });
    decoder->finish();
    return output.take_compact();
  }
  std::optional<Bytes> output;
  // The likely size may be false, so the attempt in place has a limit of its own.
  constexpr std::size_t output_in_place = io::in_place_limit(io::Cost::inflate_whole_output);
  if (data.size() <= io::in_place_limit(io::Cost::inflate_whole_input) &&
      likely_size(format, data) <= output_in_place) {
    checkpoint();
    output = Decoding(format, data, std::min(options.max_size, output_in_place)).run();
  }
  if (!output) output = offload([&] { return Decoding(format, data, options.max_size).run(); });
  if (!output) io::throw_too_large(format, options.max_size);
  return *std::move(output);
}

}  // namespace weft
