#include <weft/io/detail/inflater.hpp>

#include <algorithm>
#include <new>

#include <weft/io/detail/work.hpp>
#include <weft/io/ext/buffer.hpp>

namespace weft::io {
namespace {

constexpr std::size_t largest_step = std::size_t{512} * 1024;

int window_bits(Compression format) noexcept {
  return format == Compression::gzip ? 16 + MAX_WBITS : format == Compression::zlib ? MAX_WBITS : -MAX_WBITS;
}

}  // namespace

void throw_too_large(Compression format, std::size_t limit) {
  throw OutputTooLarge(std::string(format == Compression::gzip ? "gunzip" : "decompress") +
                       ": the output passes the limit of " + std::to_string(limit) + " bytes");
}

Inflater::Inflater(Compression format, std::size_t limit, std::size_t offset)
    : format_(format), limit_(limit), start_(offset) {
  if (inflateInit2(&zlib_, window_bits(format)) != Z_OK) throw std::bad_alloc();
}

Inflater::~Inflater() { inflateEnd(&zlib_); }

bool Inflater::read(std::string_view input, ext::FunctionRef<bool(Bytes&&)> sink) {
  for (bool first = true; !input.empty() || output_left_; first = false) {
    std::string_view part = input.substr(0, largest_step);
    const std::size_t offered = part.size();
    // An input that needs a second step expands a lot, so it counts as large whatever its size.
    const bool small = first && offered <= in_place_limit(Cost::inflate_stream_input);
    const std::size_t most = small ? in_place_limit(Cost::inflate_stream_output) : largest_step;
    Bytes output = compute(Cost::inflate_stream_output, most, [&] { return step(part, most); });
    input.remove_prefix(offered - part.size());
    if (!output.empty() && !sink(std::move(output))) return false;
  }
  return true;
}

/// Takes from `input` until there are about `most` bytes of output.
Bytes Inflater::step(std::string_view& input, std::size_t most) {
  Buffer output;
  output.reserve(most);
  while (output.room() > 0 && (output_left_ || enter(input))) {
    zlib_.next_in = reinterpret_cast<const Bytef*>(input.data());
    zlib_.avail_in = static_cast<uInt>(input.size());
    zlib_.next_out = reinterpret_cast<Bytef*>(output.end());
    zlib_.avail_out = static_cast<uInt>(output.room());
    const int result = inflate(&zlib_, Z_NO_FLUSH);
    input.remove_prefix(input.size() - zlib_.avail_in);
    output.commit(output.room() - zlib_.avail_out);
    output_left_ = result == Z_OK && output.room() == 0;

    if (output.size() > limit_ - produced_) throw_too_large(format_, limit_);
    if (result == Z_MEM_ERROR) throw std::bad_alloc();
    if (result == Z_NEED_DICT) throw CorruptData(subject() + " needs a preset dictionary");
    if (result == Z_DATA_ERROR) throw CorruptData(subject() + " is corrupt: " + zlib_.msg);
    if (result == Z_STREAM_END) {
      start_ += zlib_.total_in;
      position_ = Position::after_end;
      inflateReset(&zlib_);
    }
  }
  produced_ += output.size();
  return output.take_compact();
}

/// Deals with what stands between and after streams. Returns whether there is input for zlib.
bool Inflater::enter(std::string_view& input) {
  if (input.empty()) return false;
  if (format_ != Compression::gzip) {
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
  if (format_ == Compression::gzip && zlib_.total_in == 0) throw_no_header();
  throw TruncatedData(subject() + " is truncated");
}

std::string Inflater::subject() const {
  if (format_ == Compression::gzip) return "gunzip: the member at byte " + std::to_string(start_);
  return format_ == Compression::zlib ? "decompress: the zlib stream" : "decompress: the deflate stream";
}

void Inflater::throw_no_header() const {
  throw CorruptData("gunzip: there is no gzip header at byte " + std::to_string(start_));
}

}  // namespace weft::io
