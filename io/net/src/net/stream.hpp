#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>

#include <weft/ext/alarm.hpp>
#include <weft/time.hpp>

#include <weft/io/ext/buffer.hpp>
#include <weft/io/ext/outbox.hpp>
#include "poll/descriptor.hpp"

namespace weft::tls {
class Credentials;
class Trust;
}  // namespace weft::tls

namespace weft::io {

class TlsLayer;
class TlsSession;

/// A stream socket or a pipe as two queues of bytes, with no stack of its own. Sockets in blocking style and
/// protocols' state machines are both built on it. `Descriptor`'s rules apply.
class Stream : public Descriptor {
 protected:
  /// How much either queue holds before its producer is stopped.
  static constexpr std::size_t high_water = std::size_t{64} * 1024;

  explicit Stream(Fd fd, Medium medium = Medium::socket) noexcept : Descriptor(std::move(fd), medium) {}
  ~Stream() = default;

  Buffer& input() noexcept { return input_; }

  /// Receives until `input` holds `limit` bytes, and then lets the peer's window close. Call it again after
  /// consuming.
  void receive_up_to(std::size_t limit) noexcept;

  /// Nothing more will arrive. The error is an `errno`, or zero if the peer ended the stream.
  bool input_ended() const noexcept { return input_ended_; }
  int input_error() const noexcept {
    // The kernel reports a reset once, to whichever direction asks first.
    return input_ended_ && output_error_ == ECONNRESET ? ECONNRESET : input_error_;
  }

  /// Ends the input, unless it has ended.
  void end_input(int error) noexcept {
    if (!std::exchange(input_ended_, true)) input_error_ = error;
  }

  /// More has arrived, or the input has ended.
  virtual void on_input() noexcept = 0;

  /// Call `send_output` after adding to it. What cannot be sent when the stream closes is lost, and resets
  /// it.
  Outbox& output() noexcept { return output_; }

  /// Sends the output from the end of this turn on, and keeps the runtime alive until it is gone.
  void send_output() noexcept;

  /// Whether anything is on its way to the kernel. Under TLS that may be more than the output.
  bool sending() const noexcept { return sending_ != Sending::idle; }

  /// Tells the peer that no more will come. The output must be empty. Returns an `errno`, or zero.
  int end_output() noexcept;

  /// Closes with a reset, and without `close_notify`, so that the peer cannot take what it has got for the
  /// whole.
  void reset() noexcept {
    resets_ = true;
    close();
  }

  /// The `errno` that has stopped the output, or zero.
  int output_error() const noexcept { return output_error_; }

  /// Some output has been sent, or it has failed.
  virtual void on_output() noexcept = 0;

  /// How long the peer may take nothing before the output fails with `ETIMEDOUT`.
  virtual Delay stall_limit() const noexcept = 0;
  void stall_limit_changed() noexcept;

  /// From now on the two queues hold plaintext, and output waits for the handshake. The stream must be
  /// attached, and not be sending. `protocols` are for ALPN, best first. Whatever fails in TLS, be it the
  /// handshake or an end without `close_notify`, ends the input with `EPROTO`. The handshake has no time
  /// limit of its own. Closing sends `close_notify` if all of the output has left.
  void accept_tls(const tls::Credentials& credentials, std::span<const std::string_view> protocols);
  /// It waits if the system's roots have yet to be loaded.
  void connect_tls(const tls::Trust& trust, std::string_view host,
                   std::span<const std::string_view> protocols);

  /// The handshake is done. If plaintext has come with it, that is in the input, and `on_input` follows.
  virtual void on_secured() noexcept {}

  /// Whether TLS has been started.
  bool secure() const noexcept { return tls_ != nullptr; }
  bool handshaking() const noexcept;
  /// What ALPN has settled, or nothing.
  std::string_view tls_protocol() const noexcept;
  /// For the rest, and the cause of a failure. Null without TLS.
  const TlsSession* tls_session() const noexcept;

  void on_ready(Operation readiness) noexcept override;

 private:
  friend class TlsLayer;

  struct DeleteLayer {
    void operator()(TlsLayer* layer) const noexcept;
  };

  enum class Sending : std::uint8_t { idle, queued, submitted, blocked };

  /// The kernel reports room only when there is much of it, so a slow peer is told from a dead one by trying
  /// again.
  struct Retry : ext::Alarm {
    explicit Retry(Stream& its_stream) noexcept;
    Stream& stream;
  };
  static constexpr int retries_in_limit = 4;

  void on_received(std::string_view data) noexcept final;
  Buffer* receiving_buffer() noexcept final { return tls_ || input_ended_ ? nullptr : &input_; }
  void on_appended() noexcept final;
  void on_receive_end(int error) noexcept final;
  void on_flush() noexcept final;
  void on_sent(ssize_t result) noexcept final;
  void on_release() noexcept final;

  void update_receiving() noexcept;
  bool has_unsent() noexcept;
  /// What the socket is to be given next: the output, or the records made of it. Returns an `errno`, or zero.
  int prepare(Pieces& pieces, std::span<iovec>& front) noexcept;
  void consume_sent(std::size_t count) noexcept;
  void queue_send() noexcept;
  void stop_sending(int error) noexcept;

  Buffer input_;
  std::size_t input_limit_ = 0;
  Outbox output_;
  std::unique_ptr<TlsLayer, DeleteLayer> tls_;
  Retry retry_{*this};
  int input_error_ = 0;
  int output_error_ = 0;
  Sending sending_ = Sending::idle;
  std::uint8_t vain_retries_ = 0;
  bool input_ended_ = false;
  bool resets_ = false;
};

}  // namespace weft::io
