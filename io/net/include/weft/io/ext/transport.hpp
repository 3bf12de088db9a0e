// The base class for a protocol that is written as a state machine.
//
// A transport is a stream socket or a pipe, seen as two queues of bytes. It has no task and no stack. The
// loop appends what arrives to `input` and calls `on_input`. The protocol consumes the input, appends its
// answer to `output` and calls `send_output`. The output of all transports leaves together when the loop's
// turn ends. `tcp::Stream` and the HTTP server are both built on this class.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>

#include <weft/ext/alarm.hpp>
#include <weft/io/ext/buffer.hpp>
#include <weft/io/ext/descriptor.hpp>
#include <weft/io/ext/output_queue.hpp>
#include <weft/time.hpp>

namespace weft::io {

class TlsLayer;

/// When a lingering close stops waiting for the peer. See `Transport::linger`.
struct LingerOptions {
  Delay timeout;

  /// How many times the timeout starts again because the peer has made progress.
  int renewals = 0;

  /// By default, progress is more input. With this set, progress is the acknowledgement of more output, and
  /// the transport closes as soon as all output is acknowledged. It keeps the runtime alive until then.
  bool until_acknowledged = false;
};

/// The rules of `Descriptor` apply: one loop only, and the `on_` functions must not wait.
class Transport : public Descriptor {
 protected:
  /// How many bytes a queue should hold before its producer is stopped.
  static constexpr std::size_t high_water = std::size_t{64} * 1024;

  explicit Transport(Fd fd, DescriptorKind kind = DescriptorKind::socket) noexcept;
  ~Transport();

  Buffer& input() noexcept { return input_; }

  /// Receives until `input` holds `limit` bytes, and then lets the peer's window close. Call it again after
  /// consuming input.
  void receive_up_to(std::size_t limit) noexcept;

  /// Whether nothing more will arrive.
  bool input_ended() const noexcept { return input_ended_; }

  /// The `errno` that ended the input, or zero if the peer ended the stream.
  int input_error() const noexcept {
    // The kernel reports a reset once, to whichever direction asks first.
    return input_ended_ && output_error_ == ECONNRESET ? ECONNRESET : input_error_;
  }

  /// Ends the input with `error`, unless it has already ended.
  void end_input(int error) noexcept {
    if (!std::exchange(input_ended_, true)) input_error_ = static_cast<Errno>(error);
  }

  /// More input has arrived, or the input has ended.
  virtual void on_input() noexcept = 0;

  /// Call `send_output` after adding to this queue. If the transport closes with output that it cannot send,
  /// the connection is reset.
  OutputQueue& output() noexcept { return output_; }

  /// Starts to send the output at the end of this turn, and keeps the runtime alive until all is sent.
  void send_output() noexcept;

  /// Whether bytes are waiting to be given to the kernel. Under TLS these may be TLS's own messages.
  bool sending() const noexcept { return sending_ != Sending::idle; }

  /// Tells the peer that no more will come. The output must be empty. Returns an `errno`, or zero.
  int end_output() noexcept;

  /// The `errno` that has stopped the output, or zero.
  int output_error() const noexcept { return output_error_; }

  /// Some output has been sent, or sending has failed.
  virtual void on_output() noexcept = 0;

  /// How long the peer may take no output before sending fails with `ETIMEDOUT`.
  virtual Delay stall_limit() const noexcept = 0;
  void stall_limit_changed() noexcept;

  /// Closes with a TCP reset and without `close_notify`, so that the peer cannot mistake a part of the output
  /// for the whole.
  void reset() noexcept {
    resets_ = true;
    close();
  }

  /// Closes without losing output, though the peer may still be sending. A plain `close` with unread input
  /// makes TCP reset the connection, and discard output that the peer has not read yet.
  ///
  /// It ends the output, which must be empty, and discards all input without calling `on_input`. The
  /// transport closes when the input ends or as `options` say. A later call can only lower `renewals`.
  void linger(const LingerOptions& options) noexcept;

  /// Starts a TLS handshake with a layer from `<weft/io/ext/tls_layers.hpp>`. The transport must be attached
  /// and not sending. From now on both queues hold plaintext, and output waits for the handshake, which has
  /// no time limit of its own. Any failure of TLS ends the input with `EPROTO`. Closing sends `close_notify`
  /// if all of the output has been sent.
  void start_tls(std::unique_ptr<TlsLayer> layer) noexcept;

  /// As `start_tls`, for a transport that speaks TLS already: the new layer runs inside the old one.
  void nest_tls(std::unique_ptr<TlsLayer> layer);

  /// The handshake is done. If plaintext has come with it, that is in the input, and `on_input` follows.
  virtual void on_secured() noexcept {}

  /// Whether TLS has been started.
  bool secure() const noexcept { return tls_ != nullptr; }

  /// Null without TLS.
  const TlsLayer* tls_layer() const noexcept { return tls_.get(); }

  void on_ready(Operation readiness) noexcept override;

 private:
  friend class TlsLayer;
  class LingeringClose;

  using Errno = std::int16_t;  ///< Small, because a server has a transport for each connection.
  enum class Sending : std::uint8_t { idle, queued, submitted, blocked };

  /// The kernel reports that a socket is writable only when its buffer has much room. To tell a slow peer
  /// from a dead one, a blocked send is therefore retried a few times within the stall limit.
  struct Retry : ext::Alarm {
    explicit Retry(Transport& its_transport) noexcept;
    Transport& transport;
  };
  static constexpr int retries_in_limit = 4;

  void on_received(std::string_view data) noexcept final;
  Buffer* receiving_buffer() noexcept final { return tls_ || input_ended_ ? nullptr : &input_; }
  void on_appended() noexcept final;
  void on_receive_end(int error) noexcept final;
  void on_flush() noexcept final;
  void on_sent(ssize_t result) noexcept final;
  void on_release() noexcept final;

  void deliver_input() noexcept;
  void update_receiving() noexcept;
  bool has_unsent() noexcept;
  /// Sets `front` to the bytes to send next: the output, or its TLS records. Returns an `errno`, or zero.
  int prepare(Pieces& pieces, std::span<iovec>& front) noexcept;
  void consume_sent(std::size_t count) noexcept;
  void queue_send() noexcept;
  void stop_sending(int error) noexcept;

  Buffer input_;
  std::size_t input_limit_ = 0;
  OutputQueue output_;
  std::unique_ptr<TlsLayer> tls_;
  std::unique_ptr<LingeringClose> lingering_;
  Retry retry_{*this};
  Errno input_error_ = 0;
  Errno output_error_ = 0;
  Sending sending_ = Sending::idle;
  std::uint8_t failed_retries_ = 0;
  bool input_ended_ = false;
  bool resets_ = false;
};

}  // namespace weft::io
