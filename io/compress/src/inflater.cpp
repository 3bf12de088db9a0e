#include <weft/io/detail/inflater.hpp>

#include <algorithm>
#include <new>

namespace weft::io {
namespace {

int window_bits(Compression format) noexcept {
  return format == Compression::gzip ? 16 + MAX_WBITS : format == Compression::zlib ? MAX_WBITS : -MAX_WBITS;
}

}  // namespace

Inflater::Inflater(Compression format, std::size_t limit, std::size_t offset)
    : Decoder(format, limit), start_(offset) {
  if (inflateInit2(&zlib_, window_bits(format)) != Z_OK) throw std::bad_alloc();
}

Inflater::~Inflater() { inflateEnd(&zlib_); }

bool Inflater::step(std::string_view& input, Buffer& output) {
  if (!has_output_left() && !enter(input)) return false;
  zlib_.next_in = reinterpret_cast<const Bytef*>(input.data());
  zlib_.avail_in = static_cast<uInt>(input.size());
  zlib_.next_out = reinterpret_cast<Bytef*>(output.end());
  zlib_.avail_out = static_cast<uInt>(output.room());
  const int result = inflate(&zlib_, Z_NO_FLUSH);
  input.remove_prefix(input.size() - zlib_.avail_in);
  output.commit(output.room() - zlib_.avail_out);

  if (result == Z_MEM_ERROR) throw std::bad_alloc();
  if (result == Z_NEED_DICT) throw CorruptData(subject() + " needs a preset dictionary");
  if (result == Z_DATA_ERROR) throw CorruptData(subject() + " is corrupt: " + zlib_.msg);
  if (result == Z_STREAM_END) {
    start_ += zlib_.total_in;
    position_ = Position::after_end;
    inflateReset(&zlib_);
  }
  return result == Z_OK && output.room() == 0;
}

/// Deals with what stands between and after streams. Returns whether there is input for zlib.
bool Inflater::enter(std::string_view& input) {
  if (input.empty()) return false;
  if (ignores_trailing_data_ && position_ != Position::inside &&
      (position_ == Position::padding || format() != Compression::gzip || input.front() != '\x1f')) {
    position_ = Position::padding;
    input.remove_prefix(input.size());
    return false;
  }
  if (format() != Compression::gzip) {
    if (allows_many_) position_ = Position::inside;
    if (position_ == Position::inside) return true;
    throw CorruptData(subject() + " ends at byte " + std::to_string(start_) + ", and other data follows");
  }
  // Tapes and some archivers pad the end with zeros.
  if (position_ == Position::after_end)
    position_ = input.front() == '\0' ? Position::padding : Position::inside;
  if (position_ == Position::padding) {
    if (input.find_first_not_of('\0') != std::string_view::npos) throw_no_header();
    input.remove_prefix(input.size());
    return false;
  }
  constexpr std::string_view magic = "\x1f\x8b";
  const std::string_view due = magic.substr(std::min<std::size_t>(zlib_.total_in, magic.size()));
  if (!due.starts_with(input.substr(0, due.size()))) throw_no_header();
  return true;
}

void Inflater::finish() const {
  if (position_ != Position::inside) return;
  if (format() == Compression::gzip && zlib_.total_in == 0) throw_no_header();
  throw TruncatedData(subject() + " is truncated");
}

std::string Inflater::subject() const {
  if (format() == Compression::gzip) return "gunzip: the member at byte " + std::to_string(start_);
  return format() == Compression::zlib ? "decompress: the zlib stream" : "decompress: the deflate stream";
}

void Inflater::throw_no_header() const {
  throw CorruptData("gunzip: there is no gzip header at byte " + std::to_string(start_));
}

}  // namespace weft::io
