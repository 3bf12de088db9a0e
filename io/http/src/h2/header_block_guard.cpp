#include "h2/header_block_guard.hpp"

#include <nghttp2/nghttp2.h>

#include <algorithm>
#include <optional>
#include <string>

namespace weft::http::h2 {
namespace {

/// nghttp2's limit on a name or a value as it is sent.
constexpr std::size_t longest_string = std::size_t{64} * 1024;

enum class BlockStatus : std::uint8_t { incomplete, acceptable, too_long };

std::uint8_t take_byte(std::string_view& bytes) noexcept {
  if (bytes.empty()) return 0;
  const auto byte = static_cast<std::uint8_t>(bytes.front());
  bytes.remove_prefix(1);
  return byte;
}

/// RFC 7541, section 5.1.
std::uint64_t take_integer(std::string_view& block, unsigned prefix_bits) noexcept {
  const unsigned mask = (1U << prefix_bits) - 1;
  std::uint64_t value = take_byte(block) & mask;
  if (value < mask) return value;
  for (unsigned shift = 0, byte = 0x80; byte >= 0x80 && shift < 35; shift += 7) {
    byte = take_byte(block);
    value += std::uint64_t{byte & 0x7F} << shift;
  }
  return value;
}

/// RFC 7541, section 6. Whether the block is well formed is for nghttp2 to say.
bool has_long_string(std::string_view block) noexcept {
  while (!block.empty()) {
    const auto first = static_cast<std::uint8_t>(block.front());
    const bool is_indexed = first >= 0x80;
    const bool is_size_update = (first & 0xE0) == 0x20;
    const std::uint64_t index = take_integer(block, is_indexed       ? 7
                                                    : first >= 0x40  ? 6
                                                    : is_size_update ? 5
                                                                     : 4);
    if (is_indexed || is_size_update) continue;
    for (int strings = index == 0 ? 2 : 1; strings > 0; --strings) {
      const std::uint64_t size = take_integer(block, 7);
      if (size > longest_string) return true;
      block.remove_prefix(std::min<std::size_t>(size, block.size()));
    }
  }
  return false;
}

}  // namespace

struct HeaderBlockGuard::Http2FrameHeader {
  /// Returns nothing unless the frame's nine header bytes have all arrived.
  static std::optional<Http2FrameHeader> at(std::string_view input, std::size_t offset) noexcept {
    if (input.size() < offset + frame_head_size) return std::nullopt;
    const auto* head = reinterpret_cast<const std::uint8_t*>(input.data() + offset);
    return Http2FrameHeader{.length = static_cast<std::size_t>(head[0] << 16 | head[1] << 8 | head[2]),
                            .type = head[3],
                            .flags = head[4],
                            .stream = (head[5] & 0x7F) << 24 | head[6] << 16 | head[7] << 8 | head[8]};
  }

  /// Checks the header block at the start of `input`, which begins with a HEADERS frame.
  static BlockStatus check_block(std::string_view input) {
    std::size_t offset = 0;
    for (std::size_t count = 0; count < most_frames; ++count) {
      const std::optional<Http2FrameHeader> frame = at(input, offset);
      if (!frame) return BlockStatus::incomplete;
      const bool is_malformed =
          frame->length > longest_frame || (count > 0 && frame->type != NGHTTP2_CONTINUATION);
      if (is_malformed) return BlockStatus::acceptable;
      offset += frame->size();
      if (input.size() < offset) return BlockStatus::incomplete;
      if (frame->has(NGHTTP2_FLAG_END_HEADERS))
        return has_long_string(block_of(input.substr(0, offset))) ? BlockStatus::too_long
                                                                  : BlockStatus::acceptable;
    }
    return BlockStatus::too_long;
  }

  /// The fragments of whole frames, joined.
  static std::string block_of(std::string_view frames) {
    constexpr std::size_t priority_size = 5;
    std::string block;
    while (const std::optional<Http2FrameHeader> frame = at(frames, 0)) {
      std::string_view fragment = frames.substr(frame_head_size, frame->length);
      frames.remove_prefix(frame->size());
      if (frame->type == NGHTTP2_HEADERS) {
        const std::size_t padding = frame->has(NGHTTP2_FLAG_PADDED) ? take_byte(fragment) : 0;
        fragment.remove_suffix(std::min(padding, fragment.size()));
        if (frame->has(NGHTTP2_FLAG_PRIORITY))
          fragment.remove_prefix(std::min(priority_size, fragment.size()));
      }
      block += fragment;
    }
    return block;
  }

  /// A HEADERS frame for the same stream that needs no compression state. `input` begins with this frame.
  std::string placeholder(std::string_view input) const {
    constexpr std::string_view get_root = "\x82\x86\x84\x01\x01-";
    std::string frame{0, 0, static_cast<char>(get_root.size()), NGHTTP2_HEADERS,
                      static_cast<char>(NGHTTP2_FLAG_END_HEADERS | (flags & NGHTTP2_FLAG_END_STREAM))};
    return frame.append(input.substr(frame.size(), sizeof stream)).append(get_root);
  }

  bool has(std::uint8_t flag) const noexcept { return (flags & flag) != 0; }
  std::size_t size() const noexcept { return frame_head_size + length; }

  std::size_t length;
  std::uint8_t type;
  std::uint8_t flags;
  std::int32_t stream;
};

bool HeaderBlockGuard::passes(const Http2FrameHeader& frame) noexcept {
  if (withheld_ != 0) [[unlikely]]
    return frame.type != NGHTTP2_HEADERS && frame.type != NGHTTP2_CONTINUATION &&
           frame.stream <= last_stream_;
  if (frame.type != NGHTTP2_HEADERS) return true;
  last_stream_ = std::max(last_stream_, frame.stream);
  return frame.has(NGHTTP2_FLAG_END_HEADERS) || frame.stream == 0;
}

void HeaderBlockGuard::pass(io::Buffer& input, ext::FunctionRef<bool(std::string_view)> feed) {
  held_ = 0;
  while (!input.empty()) {
    std::size_t end = left_;
    std::optional<Http2FrameHeader> frame;
    while (!drops_ && (frame = Http2FrameHeader::at(input.view(), end)) && passes(*frame))
      end += frame->size();
    const std::size_t count = std::min(end, input.size());
    if (count > 0 && !drops_ && !feed(input.view().substr(0, count))) return;
    input.consume(count);
    left_ = end - count;
    if (drops_) {
      drops_ = left_ > 0;
      continue;
    }
    if (!frame) return;
    if (withheld_ == 0) {
      const BlockStatus status = Http2FrameHeader::check_block(input.view());
      if (status == BlockStatus::incomplete) {
        held_ = frame->stream;
        return;
      }
      if (status == BlockStatus::too_long) {
        withheld_ = frame->stream;
        if (!feed(frame->placeholder(input.view()))) return;
      }
    }
    left_ = frame->size();
    drops_ = withheld_ != 0;
  }
}

}  // namespace weft::http::h2
