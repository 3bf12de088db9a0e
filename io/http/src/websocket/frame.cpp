#include "websocket/frame.hpp"

#include <algorithm>
#include <cstring>
#include <new>

#include <weft/ext/simulation.hpp>
#include <weft/io/secret.hpp>

namespace weft::ws {
namespace {

// The first byte of a frame.
constexpr unsigned last_bit = 0x80;
constexpr unsigned reserved_bits = 0x70;
constexpr unsigned opcode_bits = 0x0F;

// The second.
constexpr unsigned masked_bit = 0x80;
constexpr unsigned length_bits = 0x7F;
constexpr std::size_t longest_short = 125;
constexpr unsigned two_bytes_follow = 126;
constexpr unsigned eight_bytes_follow = 127;

constexpr std::size_t longest_head = 10;

/// How many bytes after the second it takes to write this length.
std::size_t width_of(std::uint64_t length) noexcept {
  if (length <= longest_short) return 0;
  return length <= 0xFFFF ? 2 : 8;
}

std::uint64_t read_big_endian(std::string_view bytes) noexcept {
  std::uint64_t value = 0;
  for (const char byte : bytes) value = value << 8 | static_cast<unsigned char>(byte);
  return value;
}

void write_big_endian(char* to, std::size_t width, std::uint64_t value) noexcept {
  for (; width > 0; value >>= 8) to[--width] = static_cast<char>(value);
}

/// Masks or unmasks. The compiler widens the first loop to its vectors.
void apply_mask(char* __restrict to, std::string_view from, std::array<char, 4> mask) noexcept {
  std::uint32_t key = 0;
  std::memcpy(&key, mask.data(), sizeof key);
  std::size_t done = 0;
#pragma GCC unroll 4
  for (const std::size_t whole = from.size() / sizeof key * sizeof key; done < whole; done += sizeof key) {
    std::uint32_t word = 0;
    std::memcpy(&word, from.data() + done, sizeof word);
    word ^= key;
    std::memcpy(to + done, &word, sizeof word);
  }
  for (; done < from.size(); ++done) to[done] = static_cast<char>(from[done] ^ mask[done % mask.size()]);
}

/// Writes a frame's head without a mask, and returns its end.
inline char* write_head(char* to, Opcode opcode, std::size_t length) noexcept {
  const std::size_t width = width_of(length);
  const std::size_t mark = width == 2 ? two_bytes_follow : eight_bytes_follow;
  to[0] = static_cast<char>(last_bit | static_cast<unsigned>(opcode));
  to[1] = static_cast<char>(width == 0 ? length : mark);
  write_big_endian(to + 2, width, length);
  return to + 2 + width;
}

/// The generator costs as much for one mask as for hundreds, so each thread keeps a supply. A simulation
/// neither takes from it nor leaves any.
std::array<char, 4> random_mask() {
  std::array<char, 4> mask{};
  if (ext::simulation() != nullptr) [[unlikely]] {
    random_bytes(mask.size()).copy(mask.data(), mask.size());
    return mask;
  }
  thread_local std::string supply;
  if (supply.empty()) supply = random_bytes(1024);
  supply.copy(mask.data(), mask.size(), supply.size() - mask.size());
  supply.resize(supply.size() - mask.size());
  return mask;
}

[[noreturn]] void refuse(const char* reason) { throw ProtocolViolation(Close::protocol_error, reason); }

ProtocolViolation too_large_for_memory() {
  return {Close::too_big, "a message is too large for the server's memory"};
}

template <class F>
void allocate_or_refuse(const F& allocate) {
  try {
    allocate();
  } catch (const std::bad_alloc&) {
    throw too_large_for_memory();
  }
}

}  // namespace

ProtocolViolation message_too_large(std::size_t limit) {
  return {Close::too_big, "a message is larger than " + std::to_string(limit) + " bytes"};
}

struct FrameReader::FrameHeader {
  bool is_control() const noexcept { return ws::is_control(opcode); }

  Opcode opcode;
  bool is_last;
  Mask mask{};
  std::size_t size = 0;
  std::uint64_t length = 0;
};

std::optional<ReceivedFrame> FrameReader::read(io::Buffer& input) {
  read_ahead(input);
  if (has_message()) return take_message();
  // What is left, if anything, begins with a control frame or a part of a head.
  const std::optional<FrameHeader> head = read_head(input.view());
  if (!head || input.size() < head->size + head->length) return std::nullopt;
  return ReceivedFrame{head->opcode, read_control(*head, input)};
}

void FrameReader::read_ahead(io::Buffer& input) {
  while (!has_message() && !input.empty()) {
    if (missing_ == 0) {
      const std::optional<FrameHeader> head = read_head(input.view());
      if (!head || head->is_control()) return;
      begin_fragment(*head);
      input.consume(head->size);
    }
    if (missing_ > message_.room()) [[unlikely]]
      make_room(std::min(missing_, input.size()));
    read_fragment(input);
    if (!has_message() || message_.size() > http::MemoryBudget::small) charge_message();
  }
}

void FrameReader::charge_message() {
  if (charge_.amount() <= http::MemoryBudget::small) stall_ = {};
  if (!charge_.try_admit(message_.size(), message_.size() + missing_)) refuse_for_memory();
}

void FrameReader::check_rate(Delay limit) {
  const std::size_t least = !has_message() && charge_.blocks_others() ? http::MemoryBudget::small : 0;
  if (stall_.is_stalled(message_.size(), least, limit)) refuse_for_memory();
}

void FrameReader::refuse_for_memory() {
  message_.clear();
  charge_.resize(0);
  is_last_ = false;
  throw ProtocolViolation(Close::try_again_later, no_room);
}

bool FrameReader::is_at_ping_or_pong(const io::Buffer& input) const noexcept {
  if (missing_ > 0 || has_message() || input.empty()) return false;
  const auto opcode = static_cast<Opcode>(input.view()[0] & opcode_bits);
  return opcode == Opcode::ping || opcode == Opcode::pong;
}

std::optional<FrameReader::FrameHeader> FrameReader::read_head(std::string_view input) const {
  if (input.size() < 2) return std::nullopt;
  const unsigned first = static_cast<unsigned char>(input[0]);
  const unsigned second = static_cast<unsigned char>(input[1]);
  FrameHeader head{.opcode = static_cast<Opcode>(first & opcode_bits), .is_last = (first & last_bit) != 0};
  head.length = second & length_bits;
  if (head.opcode > (head.is_control() ? Opcode::pong : Opcode::binary))
    refuse("a frame's opcode is unknown");
  if ((first & reserved_bits) != 0) [[unlikely]] {
    head.opcode = static_cast<Opcode>(first & ~last_bit);
    if (!allows_compression_ ||
        (head.opcode != Opcode::compressed_text && head.opcode != Opcode::compressed_binary))
      refuse("a frame has a reserved bit set");
  }
  const bool is_masked = (second & masked_bit) != 0;
  if (is_masked != (role_ == Role::server)) refuse(is_masked ? "a frame is masked" : "a frame is not masked");
  if (head.is_control() && !head.is_last) refuse("a control frame is fragmented");
  if (head.is_control() && head.length > longest_short) refuse("a control frame is longer than 125 bytes");

  const std::size_t width = head.length == eight_bytes_follow ? 8 : width_of(head.length);
  head.size = 2 + width + (is_masked ? head.mask.size() : 0);
  if (input.size() < head.size) return std::nullopt;
  if (width > 0) {
    head.length = read_big_endian(input.substr(2, width));
    if (width_of(head.length) != width || head.length >> 63 != 0) refuse("a frame's length is malformed");
  }
  if (is_masked) std::memcpy(head.mask.data(), input.data() + 2 + width, head.mask.size());
  return head;
}

Bytes FrameReader::read_control(const FrameHeader& head, io::Buffer& input) {
  io::Buffer payload;
  payload.reserve(head.length);
  apply_mask(payload.end(), input.view().substr(head.size, head.length), head.mask);
  payload.commit(head.length);
  input.consume(head.size + head.length);
  return payload.take(head.length);
}

void FrameReader::begin_fragment(const FrameHeader& head) {
  if (head.opcode != Opcode::continuation) {
    if (kind_ != Opcode::continuation) refuse("a message begins inside another");
    kind_ = head.opcode;
  } else if (kind_ == Opcode::continuation) {
    refuse("a fragment continues no message");
  }
  if (head.length > max_message_size_ - message_.size()) {
    throw max_message_size_ == address_space ? too_large_for_memory() : message_too_large(max_message_size_);
  }
  if (head.length <= http::MemoryBudget::small) allocate_or_refuse([&] { message_.reserve(head.length); });
  missing_ = head.length;
  mask_ = head.mask;
  is_last_ = head.is_last;
}

/// Makes room for the next `count` bytes of a large fragment, and for all of it once it is under way.
[[gnu::noinline]] void FrameReader::make_room(std::size_t count) {
  allocate_or_refuse([&] {
    http::reserve_whole(message_, message_.size() + count, message_.size() + missing_);
    message_.reserve(count);
  });
}

void FrameReader::read_fragment(io::Buffer& input) noexcept {
  const std::size_t count = std::min(missing_, input.size());
  apply_mask(message_.end(), input.view().substr(0, count), mask_);
  message_.commit(count);
  input.consume(count);
  missing_ -= count;
  if (missing_ > 0) std::ranges::rotate(mask_, mask_.begin() + count % mask_.size());
}

ReceivedFrame FrameReader::take_message() {
  if (kind_ == Opcode::text) check_text(message_.view());
  is_last_ = false;
  charge_.resize(0);
  return {std::exchange(kind_, Opcode::continuation), message_.take(message_.size())};
}

std::size_t frame_size(std::size_t payload_size) noexcept {
  return 2 + width_of(payload_size) + payload_size;
}

void write_frame(io::OutputQueue& output, Opcode opcode, const Bytes& payload) {
  const std::size_t width = width_of(payload.size());
  if (payload.size() <= io::OutputQueue::usual_block) {
    std::memcpy(write_head(output.reserve(2 + width + payload.size()), opcode, payload.size()),
                payload.data(), payload.size());
    output.commit(2 + width + payload.size());
  } else {
    io::OutputQueue frame;
    write_head(frame.reserve(longest_head), opcode, payload.size());
    frame.commit(2 + width);
    frame.share(payload);
    output.splice(frame);
  }
}

ReceivedFrame take_written_frame(io::Buffer& frames) {
  const std::string_view head = frames.view();
  const auto opcode = static_cast<Opcode>(head[0] & opcode_bits);
  const std::size_t mark = head[1] & length_bits;
  const std::size_t width = mark == eight_bytes_follow ? 8 : width_of(mark);
  const std::size_t length = width == 0 ? mark : read_big_endian(head.substr(2, width));
  frames.consume(2 + width);
  return {opcode, frames.take(length)};
}

Bytes masked_frame(Opcode opcode, std::string_view payload) {
  const std::array<char, 4> mask = random_mask();
  const std::size_t size = frame_size(payload.size()) + mask.size();
  io::Buffer frame;
  frame.reserve(size);
  char* const head = frame.end();
  apply_mask(std::ranges::copy(mask, write_head(head, opcode, payload.size())).out, payload, mask);
  head[1] = static_cast<char>(head[1] | masked_bit);
  frame.commit(size);
  return frame.take(size);
}

bool is_close_code(int code) noexcept {
  return (code >= 1000 && code <= 1003) || (code >= 1007 && code <= 1014) || (code >= 3000 && code <= 4999);
}

Close parse_close(std::string_view payload) {
  if (payload.empty()) return {.code = Close::no_code};
  const auto code = static_cast<int>(read_big_endian(payload.substr(0, 2)));
  if (!is_close_code(code)) refuse("a close frame's code is invalid");
  payload.remove_prefix(2);
  if (!io::is_utf8(payload))
    throw ProtocolViolation(Close::invalid_text, "a close frame's reason is not UTF-8");
  return {.code = code, .reason = std::string(payload)};
}

Bytes close_payload(const Close& close) {
  if (close.code == Close::no_code) return {};
  std::string payload = "00" + close.reason.substr(0, longest_short - 2);
  while (!io::is_utf8(payload)) payload.pop_back();
  write_big_endian(payload.data(), 2, close.code);
  return Bytes(std::move(payload));
}

}  // namespace weft::ws
