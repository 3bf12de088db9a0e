// Compression with zstd and brotli, whose libraries work on one thread.
#include "encoder.hpp"

#include <brotli/encode.h>
#include <zstd.h>

#include <algorithm>
#include <bit>
#include <new>
#include <stdexcept>
#include <string>

#include <weft/io/detail/work.hpp>

#include "deflater.hpp"

namespace weft::io {
namespace {

// A stream's window is smaller than the libraries' default of megabytes, because a server has one for each
// client. A stream that is flushed is typically open for long. These are the logarithms of the sizes.
constexpr int stream_window = 19;
constexpr int flushed_window = 16;

/// Small chunks are gathered up to this size, so that each does not need a trip to the pool.
constexpr std::size_t batch_size = std::size_t{256} * 1024;

constexpr std::size_t least_room = 4096;

void check_level(const char* format, int level, int lowest, int highest) {
  if (level >= lowest && level <= highest) return;
  throw std::invalid_argument(std::string(format) + ": level " + std::to_string(level) + " is not from " +
                              std::to_string(lowest) + " to " + std::to_string(highest));
}

class SerialEncoder : public Encoder {
 public:
  Bytes write(std::string_view data, Flush flush) final {
    unflushed_ += data.size();
    if (!held_.empty() || (flush == Flush::none && data.size() < batch_size)) {
      held_.append(data);
      data = held_.view();
    }
    if (flush == Flush::none && data.size() < batch_size) {
      checkpoint();
      return {};
    }
    // The library may still have to compress anything that it was given since the last flush.
    Bytes output = compute(cost_, unflushed_, [&] { return encode(data, flush); });
    held_.clear();
    if (flush != Flush::none) unflushed_ = 0;
    return output;
  }

 protected:
  explicit SerialEncoder(Cost cost) noexcept : cost_(cost) {}

 private:
  virtual void begin_whole(std::size_t size) = 0;
  virtual void begin_stream(int window) = 0;

  /// Takes from `data`, and fills the room in `output`. Returns whether all is taken and flushed as asked.
  virtual bool step(std::string_view& data, Flush flush, Buffer& output) = 0;

  Bytes encode(std::string_view data, Flush flush) {
    if (!std::exchange(begun_, true)) {
      flush == Flush::finish ? begin_whole(data.size())
                             : begin_stream(flush == Flush::sync ? flushed_window : stream_window);
    }
    Buffer output;
    in_pieces(data, [&](std::string_view piece) {
      const Flush its_flush = piece.end() == data.end() ? flush : Flush::none;
      do {
        output.reserve(std::max(least_room, piece.size() / 2));
      } while (!step(piece, its_flush, output));
    });
    return output.take_compact();
  }

  const Cost cost_;
  bool begun_ = false;
  std::size_t unflushed_ = 0;
  Buffer held_;
};

class ZstdEncoder final : public SerialEncoder {
 public:
  explicit ZstdEncoder(int level) : SerialEncoder(level <= 3 ? Cost::zstd : Cost::deflate_best) {
    // The levels above need more than the 8 MiB of window that HTTP allows.
    check_level("zstd", level, 1, 19);
    if (!state_) throw std::bad_alloc();
    ZSTD_CCtx_setParameter(state_.get(), ZSTD_c_compressionLevel, level);
    ZSTD_CCtx_setParameter(state_.get(), ZSTD_c_checksumFlag, 1);
  }

 private:
  void begin_whole(std::size_t size) override { ZSTD_CCtx_setPledgedSrcSize(state_.get(), size); }
  void begin_stream(int window) override { ZSTD_CCtx_setParameter(state_.get(), ZSTD_c_windowLog, window); }

  bool step(std::string_view& data, Flush flush, Buffer& output) override {
    ZSTD_inBuffer in{data.data(), data.size(), 0};
    ZSTD_outBuffer out{output.end(), output.room(), 0};
    const ZSTD_EndDirective how = flush == Flush::sync ? ZSTD_e_flush : ZSTD_e_end;
    const std::size_t left =
        ZSTD_compressStream2(state_.get(), &out, &in, flush == Flush::none ? ZSTD_e_continue : how);
    if (ZSTD_isError(left) != 0) throw std::bad_alloc();
    data.remove_prefix(in.pos);
    output.commit(out.pos);
    return data.empty() && (flush == Flush::none || left == 0);
  }

  const std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> state_{ZSTD_createCCtx(), &ZSTD_freeCCtx};
};

class BrotliEncoder final : public SerialEncoder {
 public:
  explicit BrotliEncoder(int level) : SerialEncoder(level <= 5 ? Cost::brotli : Cost::deflate_best) {
    check_level("brotli", level, BROTLI_MIN_QUALITY, BROTLI_MAX_QUALITY);
    if (!state_) throw std::bad_alloc();
    BrotliEncoderSetParameter(state_.get(), BROTLI_PARAM_QUALITY, level);
  }

 private:
  void begin_whole(std::size_t size) override {
    begin_stream(std::clamp(static_cast<int>(std::bit_width(size)), flushed_window, BROTLI_DEFAULT_WINDOW));
  }
  void begin_stream(int window) override {
    BrotliEncoderSetParameter(state_.get(), BROTLI_PARAM_LGWIN, window);
  }

  bool step(std::string_view& data, Flush flush, Buffer& output) override {
    std::size_t left = data.size();
    std::size_t room = output.room();
    const auto* in = reinterpret_cast<const std::uint8_t*>(data.data());
    auto* out = reinterpret_cast<std::uint8_t*>(output.end());
    const BrotliEncoderOperation how =
        flush == Flush::sync ? BROTLI_OPERATION_FLUSH : BROTLI_OPERATION_FINISH;
    if (BrotliEncoderCompressStream(state_.get(), flush == Flush::none ? BROTLI_OPERATION_PROCESS : how,
                                    &left, &in, &room, &out, nullptr) == BROTLI_FALSE) {
      throw std::bad_alloc();
    }
    data.remove_prefix(data.size() - left);
    output.commit(output.room() - room);
    if (flush == Flush::finish) return BrotliEncoderIsFinished(state_.get()) != BROTLI_FALSE;
    return data.empty() && BrotliEncoderHasMoreOutput(state_.get()) == BROTLI_FALSE;
  }

  const std::unique_ptr<BrotliEncoderState, decltype(&BrotliEncoderDestroyInstance)> state_{
      BrotliEncoderCreateInstance(nullptr, nullptr, nullptr), &BrotliEncoderDestroyInstance};
};

}  // namespace

std::unique_ptr<Encoder> make_encoder(Compression format, int level) {
  if (format == Compression::zstd) return std::make_unique<ZstdEncoder>(level);
  if (format == Compression::brotli) return std::make_unique<BrotliEncoder>(level);
  return std::make_unique<Deflater>(format, level);
}

}  // namespace weft::io
