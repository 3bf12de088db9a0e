// What all decoders share, and those for zstd and brotli.
#include <weft/io/detail/decoder.hpp>

#include <brotli/decode.h>
#include <zstd.h>

#include <new>
#include <string>

#include <weft/io/detail/inflater.hpp>
#include <weft/io/detail/work.hpp>

namespace weft::io {
namespace {

constexpr std::size_t largest_step = std::size_t{512} * 1024;

class ZstdDecoder final : public Decoder {
 public:
  explicit ZstdDecoder(std::size_t limit) : Decoder(Compression::zstd, limit) {
    if (!state_) throw std::bad_alloc();
  }

  void finish() const override {
    if (!at_end_) throw TruncatedData("decompress: the zstd frame is truncated");
  }

 private:
  bool step(std::string_view& input, Buffer& output) override {
    ZSTD_inBuffer in{input.data(), input.size(), 0};
    ZSTD_outBuffer out{output.end(), output.room(), 0};
    const std::size_t result = ZSTD_decompressStream(state_.get(), &out, &in);
    if (ZSTD_isError(result) != 0)
      throw CorruptData(std::string("decompress: the zstd frame is corrupt: ") + ZSTD_getErrorName(result));
    input.remove_prefix(in.pos);
    output.commit(out.pos);
    at_end_ = result == 0;
    return !at_end_ && output.room() == 0;
  }

  const std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> state_{ZSTD_createDCtx(), &ZSTD_freeDCtx};
  bool at_end_ = false;  ///< Of a frame, which another may follow.
};

class BrotliDecoder final : public Decoder {
 public:
  explicit BrotliDecoder(std::size_t limit) : Decoder(Compression::brotli, limit) {
    if (!state_) throw std::bad_alloc();
  }

  void finish() const override {
    if (!at_end_) throw TruncatedData("decompress: the brotli stream is truncated");
  }

 private:
  bool step(std::string_view& input, Buffer& output) override {
    if (at_end_) throw CorruptData("decompress: other data follows the brotli stream");
    std::size_t left = input.size();
    std::size_t room = output.room();
    const auto* in = reinterpret_cast<const std::uint8_t*>(input.data());
    auto* out = reinterpret_cast<std::uint8_t*>(output.end());
    const BrotliDecoderResult result =
        BrotliDecoderDecompressStream(state_.get(), &left, &in, &room, &out, nullptr);
    if (result == BROTLI_DECODER_RESULT_ERROR) {
      throw CorruptData(std::string("decompress: the brotli stream is corrupt: ") +
                        BrotliDecoderErrorString(BrotliDecoderGetErrorCode(state_.get())));
    }
    input.remove_prefix(input.size() - left);
    output.commit(output.room() - room);
    at_end_ = result == BROTLI_DECODER_RESULT_SUCCESS;
    return !at_end_ && output.room() == 0;
  }

  const std::unique_ptr<BrotliDecoderState, decltype(&BrotliDecoderDestroyInstance)> state_{
      BrotliDecoderCreateInstance(nullptr, nullptr, nullptr), &BrotliDecoderDestroyInstance};
  bool at_end_ = false;
};

}  // namespace

void throw_too_large(Compression format, std::size_t limit) {
  throw OutputTooLarge(std::string(format == Compression::gzip ? "gunzip" : "decompress") +
                       ": the output passes the limit of " + std::to_string(limit) + " bytes");
}

bool Decoder::read(std::string_view input, ext::FunctionRef<bool(Bytes&&)> sink) {
  for (bool first = true; !input.empty() || output_left_; first = false) {
    std::string_view part = input.substr(0, largest_step);
    const std::size_t offered = part.size();
    // An input that needs a second step expands a lot, so it counts as large whatever its size.
    const bool small = first && offered <= in_place_limit(Cost::inflate_stream_input);
    const std::size_t most = small ? in_place_limit(Cost::inflate_stream_output) : largest_step;
    Bytes output = compute(Cost::inflate_stream_output, most, [&] { return decode(part, most); });
    input.remove_prefix(offered - part.size());
    if (!output.empty() && !sink(std::move(output))) return false;
  }
  return true;
}

/// Takes from `input` until there are about `most` bytes of output.
Bytes Decoder::decode(std::string_view& input, std::size_t most) {
  Buffer output;
  output.reserve(most);
  while (output.room() > 0 && (output_left_ || !input.empty())) {
    output_left_ = step(input, output);
    if (output.size() > limit_ - produced_) throw_too_large(format_, limit_);
  }
  produced_ += output.size();
  return output.take_compact();
}

std::unique_ptr<Decoder> make_decoder(Compression format, std::size_t limit) {
  if (format == Compression::zstd) return std::make_unique<ZstdDecoder>(limit);
  if (format == Compression::brotli) return std::make_unique<BrotliDecoder>(limit);
  return std::make_unique<Inflater>(format, limit);
}

}  // namespace weft::io
