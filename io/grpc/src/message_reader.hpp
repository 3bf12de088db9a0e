// A body is a series of messages, each behind a prefix: one byte that says whether the message is compressed,
// and four for its length.
#pragma once

#include <algorithm>
#include <climits>
#include <cstddef>
#include <optional>
#include <string_view>

#include <weft/flow/flow.hpp>
#include <weft/grpc/status.hpp>
#include <weft/http/ext/grpc.hpp>
#include <weft/io/ext/buffer.hpp>

namespace weft::grpc {

inline constexpr std::size_t prefix_size = 5;

/// protobuf's limit.
inline constexpr std::size_t largest_message = INT_MAX;

/// The value of `grpc-accept-encoding`.
inline constexpr std::string_view known_encodings = "identity,gzip,deflate";

Error too_large(std::size_t limit);

/// The size of the largest body that has one message.
constexpr std::size_t body_limit(std::size_t message_limit) noexcept {
  return prefix_size + std::min(message_limit, largest_message);
}

/// Adds the prefix of a message to `buffer`, and room for its `size` bytes.
inline void begin_message(io::Buffer& buffer, std::size_t size, bool is_compressed) {
  buffer.reserve(prefix_size + size);
  char* const prefix = buffer.end();
  prefix[0] = is_compressed ? 1 : 0;
  for (std::size_t i = 1; i < prefix_size; ++i) prefix[i] = static_cast<char>(size >> (32 - 8 * i));
  buffer.commit(prefix_size);
}

/// Takes the messages out of one body, and decompresses them. Its functions may wait, and throw `Error`.
class MessageReader {
 public:
  /// `headers` are the body's, and must outlive the reader. An encoding that is not known fails with
  /// `unknown_encoding`, which differs between servers and clients.
  MessageReader(http::Headers headers, std::size_t limit, Code unknown_encoding) noexcept
      : headers_(headers), limit_(std::min(limit, largest_message)), unknown_encoding_(unknown_encoding) {}

  /// For a body that must have exactly one message.
  Bytes only_message(const Bytes& body) const;

  /// Gives the messages to `sink`, as `Flow::run` does. A server passes the `account` that limits the memory
  /// of an unfinished one.
  bool run(const Flow<Bytes>& body, flow::detail::Sink<Bytes> sink, http::MessageAccount* account = nullptr);

  /// After `run`: throws if the body has ended inside a message.
  void finish() const;

 private:
  std::size_t size_with_prefix(std::string_view start) const;
  std::optional<Bytes> take_prefixed(Bytes& piece, http::MessageAccount* account);
  Bytes unpack(const Bytes& prefixed) const;

  const http::Headers headers_;
  const std::size_t limit_;
  const Code unknown_encoding_;
  io::Buffer partial_;  ///< The start of a message that spans pieces.
};

}  // namespace weft::grpc
