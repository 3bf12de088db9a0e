// An HTTP/2 connection, on nghttp2.
//
// Flow control carries backpressure. A stream's window reopens as its caller takes the body. The connection's
// own window reopens at once, so a paused download holds up no other.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "client/transfer.hpp"
#include "h2/nghttp2.hpp"

namespace weft::http::client {

class Http2ClientConnection;

/// It lasts until nghttp2 closes the stream, which may be after its transfer has ended.
class Http2ClientStream final : public RequestStream, public ext::Link<>, public ext::Pooled {
 public:
  /// Submits the request's head.
  Http2ClientStream(Http2ClientConnection& connection, Transfer& transfer);

  // What nghttp2 reports.
  void on_field(Header field);
  void on_fields_end() noexcept;
  void on_data(std::string_view data);
  void on_frame(bool last);
  void pass_data(io::OutputQueue& output, std::size_t size);
  void on_close(std::uint32_t error) noexcept;

  /// Tells the transfer, if there still is one.
  void lose(const TransferFailure& failure, Loss loss) noexcept;
  bool is_answered() const noexcept { return answered_ || fields_size_ > 0; }

 private:
  void write(const Bytes& piece) override;
  void end(std::string_view trailer_lines) override;
  void flush() noexcept override;
  std::size_t unsent() const noexcept override { return unsent_.size(); }
  bool can_be_refused() const noexcept override { return true; }
  void resume() noexcept override;
  void abandon(bool stalled) noexcept override;

  ssize_t measure_data(std::size_t most, std::uint32_t& flags) noexcept;
  void reopen_window() noexcept;
  void reset() noexcept;
  Transfer* detach() noexcept;

  Http2ClientConnection& connection_;
  Transfer* transfer_;
  std::int32_t id_ = 0;
  io::OutputQueue unsent_;
  std::string trailers_;
  ResponseHead head_;  ///< The block of fields that is arriving: an interim head, the head or the trailers.
  std::size_t fields_size_ = 0;
  std::size_t unconsumed_ = 0;  ///< What has arrived and has not been given back to the stream's window.
  bool request_ended_ = false;
  bool deferred_ = false;  ///< nghttp2 waits to be told that there is more of the request's body.
  bool answered_ = false;  ///< The final head has come.
};

class Http2ClientConnection final : public ClientConnection {
 public:
  Http2ClientConnection(Origin& origin, ByteStream stream,
                        std::unique_ptr<nghttp2_session, h2::Nghttp2Deleter> nghttp2) noexcept;
  static std::unique_ptr<nghttp2_session, h2::Nghttp2Deleter> make_nghttp2();

  RequestStream& open(Transfer& transfer) override;
  void shut(const TransferFailure& failure, Loss loss) noexcept override;

  // For its streams.
  using ClientConnection::options;
  nghttp2_session* nghttp2() const noexcept { return nghttp2_.get(); }
  TimePoint event_time() const noexcept { return event_time_; }

  /// Frames what has been submitted, unless nghttp2 is running, after which that happens anyway.
  void flush() noexcept;
  /// Takes no more requests, and closes after the last.
  void retire() noexcept;
  /// Whether a request has met with silence for as long as making a new connection may take.
  bool is_silent() const noexcept;
  void on_transfer_gone() noexcept { --transfers_; }

 private:
  struct ClientCallbacks;

  /// Enough for a full socket buffer between two turns, and little for a new request to wait behind.
  static constexpr std::size_t output_limit = std::size_t{256} << 10;

  void on_input() noexcept override;
  void on_output() noexcept override;
  bool has_room() const noexcept;
  void update_state() noexcept;

  const std::unique_ptr<nghttp2_session, h2::Nghttp2Deleter> nghttp2_;
  ext::List<Http2ClientStream> streams_;  ///< Owned.
  std::size_t count_ = 0;                 ///< The size of `streams_`.
  std::size_t transfers_ = 0;             ///< How many of the streams still have their transfer.
  std::size_t unconsumed_ = 0;            ///< The DATA of the running receive, for the connection's window.
  TimePoint event_time_;
  TimePoint silent_since_ = never;          ///< When the first request after the latest input was made.
  std::optional<TransferFailure> failure_;  ///< Why the connection is ending, if that is known.
  bool in_nghttp2_ = false;
  bool retired_ = false;
  bool reused_ = false;  ///< The server has answered a request.
};

}  // namespace weft::http::client
