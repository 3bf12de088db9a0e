// What the pool and a transfer see of a connection, in either version of HTTP. All of it belongs to one loop,
// and nothing here waits.
#pragma once

#include <cstdint>
#include <string>

#include <weft/ext/list.hpp>
#include <weft/ext/pool.hpp>
#include <weft/io/ext/stream_driver.hpp>

#include "client/attempt.hpp"

namespace weft::http::client {

class Origin;
class Transfer;

/// A `ClientError` before it is known whose it is.
struct TransferFailure {
  Cause cause;
  std::string why;
  std::optional<std::uint32_t> reset_code{};
};

/// What is known of a request whose stream has gone.
enum class Loss : std::uint8_t {
  refused,  ///< The server has said that it has not acted on it.
  stale,    ///< A connection that was used before has closed, without a byte of the response.
  final,
};

/// What carries one transfer: an HTTP/2 stream, or an HTTP/1.1 connection for the time being.
class RequestStream {
 public:
  /// These two add to the request's body. Call `flush` after them.
  virtual void write(const Bytes& piece) = 0;
  virtual void end(std::string_view trailer_lines) = 0;
  /// Sends what has been added at the end of the loop's turn. The stream may be lost during the call.
  virtual void flush() noexcept = 0;
  virtual std::size_t unsent() const noexcept = 0;
  virtual bool can_be_refused() const noexcept = 0;

  /// The transfer has taken some of the response's body, or has changed its window.
  virtual void resume() noexcept = 0;

  /// The transfer has ended, and must not be called again. A connection that has `stalled` may be dead.
  virtual void abandon(bool stalled) noexcept = 0;

 protected:
  ~RequestStream() = default;
};

// The tags of the lists that a connection is in.
struct InOrigin;
struct WithRoom;
struct Unused;

/// It owns itself, and is destroyed once its socket has closed.
class ClientConnection : public io::StreamDriver,
                         public ext::Pooled,
                         public ext::Link<InOrigin>,
                         public ext::Link<WithRoom>,
                         public ext::Link<Unused> {
 public:
  virtual ~ClientConnection() = default;

  /// Writes the head of the transfer's request. The connection must have room.
  virtual RequestStream& open(Transfer& transfer) = 0;

  /// Closes the connection, and fails its transfers.
  virtual void shut(const TransferFailure& failure, Loss loss) noexcept = 0;
  void shut_unused() noexcept { shut({Cause::closed, {}}, Loss::final); }

  /// Starts to receive. Call it once, after the first `open`.
  void begin() noexcept {
    if (!closing()) on_input();
  }

  bool is_unused() const noexcept { return Link<Unused>::linked(); }
  TimePoint unused_since() const noexcept { return unused_since_; }

 protected:
  ClientConnection(Origin& origin, ByteStream stream) noexcept;

  Origin& origin() const noexcept { return origin_; }
  const ClientOptions& options() const noexcept;

  /// Tells the pool whether the connection can take another request, and whether it has none. The pool may
  /// open a stream on the connection, or shut it, during the call.
  void set_state(bool has_room, bool unused) noexcept;

  /// Leaves the pool for good. The pool may call other connections meanwhile.
  void leave_pool() noexcept;

  /// Why the input has ended.
  TransferFailure input_failure() const noexcept;

 private:
  void on_closed() noexcept final { delete this; }

  Origin& origin_;  ///< It may be gone once the connection has left the pool.
  TimePoint unused_since_;
};

/// Each takes over a stream that is ready for its first request.
ClientConnection& make_http1_connection(Origin& origin, ByteStream stream);
ClientConnection& make_http2_connection(Origin& origin, ByteStream stream);

}  // namespace weft::http::client
