#pragma once

#include <weft/http/response.hpp>

namespace weft::http {

/// Where a `HandlerCall` writes its response: to a protocol's framing, or to a test's buffer. A sink gets
/// either one `send_whole`, or else `send_head`, any number of `send_piece`, and `send_end`. All are called
/// on the handler's loop, and none waits.
class ResponseSink {
 public:
  /// Sends the head, and `response.body()` unless the status or the method allows no body. A streamed
  /// response comes here only if no body is allowed.
  virtual void send_whole(const Response& response) = 0;

  /// A response from 102 to 199, before the final one. A sink may drop it.
  virtual void send_interim(int /*status*/, Headers /*headers*/) {}

  virtual void send_head(const Response& response) = 0;

  /// The piece is never empty, and never goes past the response's `length`.
  virtual void send_piece(const Bytes& piece) = 0;

  /// In place of `send_end`, for a complete body that has trailers. `lines` is not empty.
  virtual void send_trailers(const Bytes& lines) = 0;

  /// If the body is not `complete`, the client must be able to tell.
  virtual void send_end(bool complete) = 0;

  /// The response's flow waits while this is false. Call `HandlerCall::resume` when it may have become true.
  virtual bool has_room() noexcept = 0;

  /// Whether the body's bytes go to a socket as they are, with no framing and no encryption.
  virtual bool is_transparent() const noexcept { return false; }

  /// That socket, if all that the sink was given has left, or else -1. The caller may write the body's next
  /// bytes to it, until its next call of the sink. Call `HandlerCall::resume` when it may have become idle.
  virtual int idle_socket() noexcept { return -1; }

 protected:
  ~ResponseSink() = default;
};

}  // namespace weft::http
