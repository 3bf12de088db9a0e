// The frames of RFC 6455, section 5, for either end of a connection.
//
// Beast and wslay each keep a buffer of some kilobytes for every connection, which is several times what an
// idle socket may take in all.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>

#include <weft/http/websocket.hpp>
#include <weft/io/detail/utf8.hpp>
#include <weft/io/ext/buffer.hpp>
#include <weft/io/ext/output_queue.hpp>

#include "memory/budget.hpp"
#include "message/limits.hpp"

namespace weft::ws {

enum class Opcode : std::uint8_t {
  continuation,
  text,
  binary,
  close = 8,
  ping,
  pong,
  // With the reserved bit by which permessage-deflate marks the first frame of a compressed message.
  compressed_text = 0x41,
  compressed_binary = 0x42,
};

constexpr bool is_control(Opcode opcode) noexcept { return (static_cast<unsigned>(opcode) & 8) != 0; }

/// Which end of the connection this is. A client masks its frames, and a server does not.
enum class Role : std::uint8_t { server, client };

/// The other end, for a close frame's reason.
inline std::string peer_of(Role role) { return role == Role::server ? "the client" : "the server"; }

/// The peer has broken the protocol, or a limit.
struct ProtocolViolation : std::runtime_error {
  ProtocolViolation(int its_code, const std::string& reason) : std::runtime_error(reason), code(its_code) {}
  int code;
};

inline constexpr const char* no_room = "the server has no room for this message now";

ProtocolViolation message_too_large(std::size_t limit);

/// Throws `ProtocolViolation` unless `message` is UTF-8.
inline void check_text(std::string_view message) {
  if (!io::is_utf8(message)) throw ProtocolViolation(Close::invalid_text, "a text message is not UTF-8");
}

/// A control frame, or a whole message.
struct ReceivedFrame {
  Opcode opcode;
  Bytes payload;
};

/// Takes the peer's bytes, however they are split. It holds memory only in the middle of a message.
class FrameReader {
 public:
  FrameReader(Role role, std::size_t max_message_size, http::MemoryBudget& budget) noexcept
      : max_message_size_(std::min(max_message_size, address_space)), charge_(budget), role_(role) {}

  /// From now on `read` may return compressed messages, for `inflate_message`.
  void allow_compression() noexcept { allows_compression_ = true; }

  std::size_t max_message_size() const noexcept { return max_message_size_; }

  /// Consumes input until something is complete or more is needed. Throws `ProtocolViolation`, before it has
  /// consumed the faulty head.
  std::optional<ReceivedFrame> read(io::Buffer& input);

  /// Does a part of the next `read` in advance: unmasks a message, up to its end or to a control frame.
  void read_ahead(io::Buffer& input);

  /// Whether `read` would return a message, whatever the input.
  bool has_message() const noexcept { return is_last_ && missing_ == 0; }

  /// Whether `read` would return a ping or a pong, if anything.
  bool is_at_ping_or_pong(const io::Buffer& input) const noexcept;

  /// Throws `ProtocolViolation` if an incomplete message holds memory that others need, and has brought less
  /// than 64 KiB within `limit`.
  void check_rate(Delay limit);

 private:
  static constexpr std::size_t address_space = std::size_t{1} << 48;

  using Mask = std::array<char, 4>;
  struct FrameHeader;

  std::optional<FrameHeader> read_head(std::string_view input) const;
  static Bytes read_control(const FrameHeader& head, io::Buffer& input);
  void begin_fragment(const FrameHeader& head);
  void read_fragment(io::Buffer& input) noexcept;
  void make_room(std::size_t count);
  [[noreturn]] void refuse_for_memory();
  void charge_message();
  ReceivedFrame take_message();

  const std::size_t max_message_size_;
  io::Buffer message_;
  http::MemoryCharge charge_;           ///< For the message.
  http::ProgressTracker stall_;         ///< For a large message.
  std::size_t missing_ = 0;             ///< Of the present fragment.
  Mask mask_{};                         ///< Rotated to begin at the next byte.
  Opcode kind_ = Opcode::continuation;  ///< Of the message that has begun, if any.
  bool is_last_ = false;
  const Role role_;
  bool allows_compression_ = false;
};

/// The size of a frame, with its header.
std::size_t frame_size(std::size_t payload_size) noexcept;

/// Adds a server's whole frame, or nothing if it throws. The payload is kept only if it is larger than
/// `OutputQueue::usual_block`.
void write_frame(io::OutputQueue& output, Opcode opcode, const Bytes& payload);

/// Takes a frame that `write_frame` has made from the front of `frames`. Nothing is checked.
ReceivedFrame take_written_frame(io::Buffer& frames);

/// A client's whole frame, masked with a key that nobody can predict.
Bytes masked_frame(Opcode opcode, std::string_view payload);

/// Whether a close frame may carry this code.
bool is_close_code(int code) noexcept;

/// Throws `ProtocolViolation`.
Close parse_close(std::string_view payload);

/// A close frame's payload, with as much of the reason as fits, in whole characters.
Bytes close_payload(const Close& close);

}  // namespace weft::ws
