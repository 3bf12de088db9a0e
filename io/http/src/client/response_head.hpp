#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>

#include <weft/io/ext/buffer.hpp>

#include "client/attempt.hpp"

namespace weft::http::client {

/// A response is malformed, or its head is too large.
struct BadResponse : std::runtime_error {
  explicit BadResponse(const std::string& why, Cause its_cause = Cause::protocol)
      : runtime_error(why), cause(its_cause) {}
  static BadResponse too_large(std::size_t limit);

  Cause cause;
};

struct ResponseHead {
  /// Whether a body follows, in answer to `method`.
  bool has_body(std::string_view method) const noexcept {
    return status >= 200 && status != 204 && status != 304 && method != "HEAD";
  }

  /// Leaves out the fields that describe the body as it was sent.
  void forget_encoding();

  int status = 0;  ///< Zero until the head has come.
  int version = 1;
  std::string lines;
  std::optional<std::uint64_t> length;  ///< Of the body.
  bool is_encoded = false;              ///< It has a `Content-Encoding`.
};

/// A head, and what it says about the connection.
struct Http1ResponseHead : ResponseHead {
  bool chunked = false;
  bool keep_alive = false;
};

/// Reads the head of one HTTP/1.1 response with Beast's parser, and skips interim responses other than 101.
class ResponseHeadReader {
 public:
  explicit ResponseHeadReader(bool answers_head = false) noexcept : answers_head_(answers_head) {}

  /// Takes the head from `input`, or returns false if it has not all arrived. `limit` is for all heads
  /// together. Throws `BadResponse`.
  bool read(io::Buffer& input, std::size_t limit, Http1ResponseHead& head, Forwarding* forwarding = nullptr);

  bool has_skipped() const noexcept { return skipped_ > 0; }

 private:
  std::size_t parse(std::string_view text, Http1ResponseHead& head);

  bool answers_head_;           ///< The method was HEAD.
  std::uint32_t searched_ = 0;  ///< How far the end of this head has been looked for.
  std::size_t skipped_ = 0;     ///< The size of the interim responses.
};

}  // namespace weft::http::client
