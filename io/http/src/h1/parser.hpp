// HTTP/1.1's syntax is left to Boost.Beast. What RFC 9112 asks of a server
// beyond syntax is checked here.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string_view>

#include <weft/io/ext/buffer.hpp>
#include "message/incoming_request.hpp"

namespace weft::http::h1 {

/// A request, and what its head says about the connection.
struct ParsedRequest : IncomingRequest {
  using IncomingRequest::IncomingRequest;

  bool is_http10() const noexcept { return version() == Version::http10; }

  std::uint64_t length = 0;  ///< Of the body, unless it is chunked.
  bool chunked = false;
  bool expects_continue = false;
  bool keep_alive = false;
  bool mixes_line_ends = false;  ///< Where the next request begins is in doubt.
};

/// Reads requests' heads. It keeps only a position between calls, so a slow client holds no parser.
class HeadReader {
 public:
  /// Takes a head of at most `limit` bytes from `input`, or returns false if it has not all arrived. Throws
  /// `Error`.
  bool read(io::Buffer& input, std::size_t limit, ParsedRequest& message);

 private:
  std::uint32_t searched_ = 0;
};

/// Reads one chunked body. Extensions are checked and dropped.
class ChunkReader {
 public:
  /// Gets a part of the body as a slice of the input, with no copy. It follows what `take_body` has by then.
  using LargePieceSink = std::function<void(Bytes)>;

  ChunkReader(std::size_t body_limit, std::size_t framing_limit, LargePieceSink sink = {});
  ~ChunkReader();

  /// Takes what it can from `input`, and returns whether the body is complete. Throws `Error`.
  bool read(io::Buffer& input);

  /// Takes the part of the body that has been read since the last call.
  Bytes take_body();

  /// Once the body is complete: takes the lines of its trailers.
  Bytes take_trailers();

  /// The size of what `take_body` would return.
  std::size_t buffered() const noexcept;

 private:
  class ChunkParser;
  const std::unique_ptr<ChunkParser> parser_;
  bool failed_ = false;
};

/// "Not Found", or nothing for a status that has no name.
std::string_view reason_phrase(int status);

}  // namespace weft::http::h1
