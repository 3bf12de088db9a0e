#include <libdeflate.h>

#include <algorithm>
#include <array>
#include <memory>
#include <new>
#include <optional>
#include <string>

#include <weft/io/gzip.hpp>
#include <weft/offload.hpp>
#include <weft/waiter.hpp>

#include "bytes/buffer.hpp"

namespace weft {
namespace {

// Work up to these sizes takes a few tens of microseconds, which is about what two trips between threads
// cost.
constexpr std::size_t gzip_in_place = std::size_t{4} * 1024;
constexpr std::size_t gunzip_input_in_place = std::size_t{16} * 1024;
constexpr std::size_t gunzip_output_in_place = std::size_t{64} * 1024;
constexpr int highest_level_in_place = 9;
constexpr int highest_level = 12;

struct Free {
  void operator()(libdeflate_compressor* state) const noexcept { libdeflate_free_compressor(state); }
  void operator()(libdeflate_decompressor* state) const noexcept { libdeflate_free_decompressor(state); }
};

// Making one of these costs more than a small job does. Nothing waits while it uses one.
libdeflate_compressor* compressor(int level) {
  thread_local std::array<std::unique_ptr<libdeflate_compressor, Free>, highest_level + 1> states;
  auto& state = states[level];
  if (!state) state.reset(libdeflate_alloc_compressor(level));
  return state ? state.get() : throw std::bad_alloc();
}

libdeflate_decompressor* decompressor() {
  thread_local std::unique_ptr<libdeflate_decompressor, Free> state;
  if (!state) state.reset(libdeflate_alloc_decompressor());
  return state ? state.get() : throw std::bad_alloc();
}

Bytes compress(std::string_view data, int level) {
  libdeflate_compressor* state = compressor(level);
  io::Buffer output;
  output.reserve(libdeflate_gzip_compress_bound(state, data.size()));
  output.commit(libdeflate_gzip_compress(state, data.data(), data.size(), output.end(), output.room()));
  return output.take_compact();
}

/// The size that the last member claims, within what deflate can achieve. It is right for most inputs.
std::size_t claimed_size(std::string_view data) {
  constexpr std::size_t best_ratio = 1032;
  std::size_t size = 0;
  for (std::size_t i = 1; i <= std::min<std::size_t>(4, data.size()); ++i) {
    size = size << 8 | static_cast<unsigned char>(data[data.size() - i]);
  }
  return std::min(size, data.size() * best_ratio);
}

[[noreturn]] void throw_corrupt(std::string_view data, std::size_t offset) {
  const std::string where = " at byte " + std::to_string(offset);
  if (data.substr(offset).starts_with("\x1f\x8b")) {
    throw CorruptData("gunzip: the member" + where + " is truncated or corrupt");
  }
  throw CorruptData("gunzip: there is no gzip header" + where);
}

/// Nothing if the output is longer than `limit`.
std::optional<Bytes> decompress(std::string_view data, std::size_t limit) {
  io::Buffer output;
  output.reserve(std::min(claimed_size(data), limit));
  for (std::size_t offset = 0;;) {
    const std::size_t allowed = limit - output.size();
    const std::size_t room = std::min(output.room(), allowed);
    std::size_t read = 0;
    std::size_t written = 0;
    switch (libdeflate_gzip_decompress_ex(decompressor(), data.data() + offset, data.size() - offset,
                                          output.end(), room, &read, &written)) {
      case LIBDEFLATE_SUCCESS:
        output.commit(written);
        offset += read;
        // Tapes and some archivers pad the end with zeros.
        if (data.find_first_not_of('\0', offset) == std::string_view::npos) return output.take_compact();
        break;
      case LIBDEFLATE_INSUFFICIENT_SPACE:
        if (room == allowed) return std::nullopt;
        output.reserve(std::min(allowed, 4 * std::max(room, data.size())));
        break;
      default: throw_corrupt(data, offset);
    }
  }
}

}  // namespace

Bytes gzip(std::string_view data, const GzipOptions& options) {
  if (options.level < 0 || options.level > highest_level) {
    throw std::invalid_argument("gzip: level " + std::to_string(options.level) + " is not from 0 to 12");
  }
  if (data.size() > gzip_in_place || options.level > highest_level_in_place) {
    return offload([&] { return compress(data, options.level); });
  }
  checkpoint();
  return compress(data, options.level);
}

Bytes gunzip(std::string_view data, const GunzipOptions& options) {
  std::optional<Bytes> output;
  // The claim may be false, so the attempt in place has a limit of its own.
  if (data.size() <= gunzip_input_in_place && claimed_size(data) <= gunzip_output_in_place) {
    checkpoint();
    output = decompress(data, std::min(options.max_size, gunzip_output_in_place));
  }
  if (!output) output = offload([&] { return decompress(data, options.max_size); });
  if (!output) {
    throw OutputTooLarge("gunzip: the output passes the limit of " + std::to_string(options.max_size) +
                         " bytes");
  }
  return *std::move(output);
}

}  // namespace weft
