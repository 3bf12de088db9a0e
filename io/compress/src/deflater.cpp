#include "deflater.hpp"

#include <endian.h>
#include <libdeflate.h>
#define ZLIB_CONST
#include <zlib.h>

#include <algorithm>
#include <array>
#include <new>
#include <stdexcept>
#include <string>
#include <vector>

#include <weft/parallel.hpp>

#include <weft/io/detail/output.hpp>
#include <weft/io/detail/owned.hpp>
#include <weft/io/detail/work.hpp>
#include "last_block.hpp"

namespace weft::io {
namespace {

using namespace std::string_view_literals;

constexpr int highest_level = 12;

/// A piece cannot refer to the one before it, which at this size costs about 1% of the output.
constexpr std::size_t piece_size = std::size_t{512} * 1024;
constexpr std::size_t most_held = 2 * piece_size;
constexpr std::size_t most_for_zlib = piece_size / 4;
constexpr std::size_t framing_room = 10 + 8;

Cost cost_of(int level) noexcept {
  return level <= 6 ? Cost::deflate : level <= 9 ? Cost::deflate_high : Cost::deflate_best;
}

/// Making one costs more than a small job does. Nothing waits while it uses one.
libdeflate_compressor* compressor(int level) {
  thread_local std::array<io::Owned<libdeflate_compressor, libdeflate_free_compressor>, highest_level + 1>
      states;
  auto& state = states[level];
  if (!state) state.reset(libdeflate_alloc_compressor(level));
  return state ? state.get() : throw std::bad_alloc();
}

std::size_t room_for(std::string_view data, int level) {
  return libdeflate_deflate_compress_bound(compressor(level), data.size()) + leave_open_room;
}

/// `output` must have `room_for` the data.
void add_piece(std::string_view data, int level, bool last, Buffer& output) {
  const std::size_t size = libdeflate_deflate_compress(compressor(level), data.data(), data.size(),
                                                       output.end(), output.room() - leave_open_room);
  output.commit(last ? size : leave_open(output.end(), size));
}

std::uint32_t empty_checksum(Compression format) noexcept { return format == Compression::zlib ? 1 : 0; }

std::uint32_t extend_checksum(Compression format, std::uint32_t sum, std::string_view data) noexcept {
  if (data.empty() || format == Compression::raw) return sum;
  return (format == Compression::gzip ? libdeflate_crc32 : libdeflate_adler32)(sum, data.data(), data.size());
}

std::uint32_t join_checksums(Compression format, uLong first, uLong second,
                             std::size_t second_size) noexcept {
  const auto join = format == Compression::zlib ? adler32_combine : crc32_combine;
  return static_cast<std::uint32_t>(join(first, second, static_cast<z_off_t>(second_size)));
}

}  // namespace

void Deflater::EndZlib::operator()(z_stream* stream) const noexcept {
  deflateEnd(stream);
  delete stream;
}

Deflater::Deflater(Compression format, int level)
    : format_(format), level_(level), checksum_(empty_checksum(format)) {
  if (level < 0 || level > highest_level) {
    throw std::invalid_argument((format == Compression::gzip ? "gzip: level " : "compress: level ") +
                                std::to_string(level) + " is not from 0 to 12");
  }
}

Bytes Deflater::write(std::string_view data, Flush flush) {
  const std::size_t size = held_.size() + data.size();
  if (flush == Flush::none ? size < most_held : flush == Flush::sync && size == 0) {
    checkpoint();
    held_.append(data);
    return {};
  }
  return compute(cost_of(level_), size, [&] {
    if (held_.empty()) return encode(data, flush);
    held_.append(data);
    return encode(held_.take(size), flush);
  });
}

Bytes Deflater::encode(std::string_view data, Flush flush) {
  const bool last = flush == Flush::finish;
  Buffer output;
  if (data.size() > piece_size) {
    add_in_pieces(data, last, output);
  } else {
    output.reserve(room_for(data, level_) + framing_room);
    output.append(take_header());
    checksum_ = extend_checksum(format_, checksum_, data);
    last || data.size() > most_for_zlib ? add_piece(data, level_, last, output) : add_with_zlib(data, output);
  }
  if (data.size() > most_for_zlib) zlib_.reset();
  size_ += static_cast<std::uint32_t>(data.size());
  if (last) add_trailer(output);
  return output.take_compact();
}

void Deflater::add_with_zlib(std::string_view data, Buffer& output) {
  if (!zlib_) {
    constexpr int usual_memory_level = 8;
    zlib_.reset(new z_stream{});
    if (deflateInit2(zlib_.get(), std::min(level_, Z_BEST_COMPRESSION), Z_DEFLATED, -MAX_WBITS,
                     usual_memory_level, Z_DEFAULT_STRATEGY) != Z_OK) {
      throw std::bad_alloc();
    }
  }
  zlib_->next_in = reinterpret_cast<const Bytef*>(data.data());
  zlib_->avail_in = static_cast<uInt>(data.size());
  do {
    output.reserve(leave_open_room);
    zlib_->next_out = reinterpret_cast<Bytef*>(output.end());
    zlib_->avail_out = static_cast<uInt>(output.room());
    deflate(zlib_.get(), Z_SYNC_FLUSH);
    output.commit(output.room() - zlib_->avail_out);
  } while (zlib_->avail_out == 0);
}

void Deflater::add_in_pieces(std::string_view data, bool last, Buffer& output) {
  struct CompressedPiece {
    std::string_view data;
    Bytes packed;
    std::uint32_t checksum = 0;
    std::size_t offset = 0;
  };
  std::vector<CompressedPiece> pieces(std::max<std::size_t>(2, (data.size() + piece_size / 2) / piece_size));
  for (std::size_t i = 0; i < pieces.size(); ++i) {
    pieces[i].data = data.substr(0, data.size() / (pieces.size() - i));
    data.remove_prefix(pieces[i].data.size());
  }
  parallel_for(pieces, [&](CompressedPiece& piece) {
    Buffer packed;
    packed.reserve(room_for(piece.data, level_));
    add_piece(piece.data, level_, last && &piece == &pieces.back(), packed);
    piece.packed = packed.take_compact();
    piece.checksum = extend_checksum(format_, empty_checksum(format_), piece.data);
  });

  std::size_t total = 0;
  for (CompressedPiece& piece : pieces) {
    piece.offset = std::exchange(total, total + piece.packed.size());
    checksum_ = join_checksums(format_, checksum_, piece.checksum, piece.data.size());
  }
  reserve_output(output, total + framing_room);
  output.append(take_header());
  parallel_for(pieces, [start = output.end()](CompressedPiece& piece) {
    std::ranges::copy(std::exchange(piece.packed, {}), start + piece.offset);
  });
  output.commit(total);
}

std::string_view Deflater::take_header() noexcept {
  if (std::exchange(begun_, true) || format_ == Compression::raw) return {};
  // No name and no time, from an unknown system; or a window of 32 KiB and no dictionary.
  return format_ == Compression::gzip ? "\x1f\x8b\x08\0\0\0\0\0\0\xff"sv : "\x78\x9c"sv;
}

void Deflater::add_trailer(Buffer& output) const {
  const auto add = [&](std::uint32_t word) {
    output.append({reinterpret_cast<const char*>(&word), sizeof word});
  };
  if (format_ == Compression::zlib) add(htobe32(checksum_));
  if (format_ == Compression::gzip) {
    add(htole32(checksum_));
    add(htole32(size_));
  }
}

}  // namespace weft::io

weft::Bytes weft::compress(Compression format, std::string_view data, const GzipOptions& options) {
  if (!io::is_deflate(format)) return io::make_encoder(format, options.level)->write(data, io::Flush::finish);
  return io::Deflater(format, options.level).write(data, io::Flush::finish);
}
