#pragma once

#include <weft/http/response.hpp>

namespace weft::http {

/// Where a `HandlerCall` puts its response: a protocol's framing, or a test's buffer. It gets either
/// `send_whole`, or `send_head`, any number of `send_piece` and `send_end`. All are called on the call's
/// loop, and none waits.
class ResponseSink {
 public:
  /// The head, and `response.body()` unless the status or the method has none. A streamed response comes here
  /// only in those cases.
  virtual void send_whole(const Response& response) = 0;

  virtual void send_head(const Response& response) = 0;

  /// It is never empty, and never exceeds the response's `length`.
  virtual void send_piece(const Bytes& piece) = 0;

  /// If it is not `complete`, the client must be able to tell.
  virtual void send_end(bool complete) = 0;

  /// While it is false the flow waits. Call `HandlerCall::resume` when it may have become true.
  virtual bool has_room() noexcept = 0;

 protected:
  ~ResponseSink() = default;
};

}  // namespace weft::http
