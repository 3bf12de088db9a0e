// One request and its response.
//
// A transfer has two sides. A connection's side runs inside the loop's poll: it moves bytes, and notes what
// has happened. The caller's side sleeps until that is what it waits for. The caller does nothing to get a
// connection, or to have a request sent again, so a small request wakes it once.
//
// Backpressure needs no more than two sizes. A connection stops receiving when `window` bytes of the response
// are unread, and a request's flow waits while its stream has too much unsent.
#pragma once

#include <cstdint>
#include <exception>
#include <optional>
#include <string>
#include <vector>

#include <weft/cancel.hpp>
#include <weft/ext/list.hpp>
#include <weft/ext/notify.hpp>
#include <weft/ext/ref.hpp>
#include <weft/io/ext/buffer.hpp>
#include <weft/task.hpp>

#include "client/attempt.hpp"
#include "client/connection.hpp"
#include "client/response_head.hpp"

namespace weft::http::client {

/// "30 s" or "20 ms".
std::string spell(Delay delay);

/// Counts as a wait, because large pieces are copied off the loop.
Bytes join(const std::vector<Bytes>& pieces);

/// Only its loop may touch it, unless it has ended. One task may read while another uploads. Waiting
/// functions throw `ClientError`. The link is for its origin's queue.
class Transfer final : public ext::Counted, public ext::Link<> {
 public:
  /// How many bytes of a streamed response may be unread before HTTP/1.1 stops receiving.
  static constexpr std::size_t usual_window = std::size_t{256} << 10;

  /// `attempt` must last until the head has come or the transfer has ended. `deadline` is when
  /// `ClientOptions::timeout` runs out.
  Transfer(const ClientOptions& options, Origin& origin, const Attempt& attempt, TimePoint deadline);

  // For the caller.

  /// Set before `begin`. It ends with the transfer.
  RequestSpan span;

  /// Queues the request, and sends it at once if a connection is free. `trailers` are for a body that is no
  /// flow.
  void begin(std::string trailers) noexcept;

  /// Waits until the request has a connection.
  void await_connection();

  /// Runs the request's flow, for as long as the server wants it. With `duplex`, another task reads the
  /// response meanwhile. A failure of the flow ends the transfer, and is thrown to the reader.
  void upload(const Payload& payload, const std::function<Fields()>& trailers, bool duplex);

  ResponseHead& await_head();

  /// Waits for the next piece of the body, which is empty at the end.
  Bytes read();

  /// Waits for all of the body.
  Bytes read_all(std::size_t limit);

  /// Waits a little for a body that nobody wants, so that the connection can be kept.
  void skip_body();

  /// Ends the transfer now. If it is unfinished, that drops the connection, or the stream on HTTP/2.
  void abandon() noexcept { end(false); }

  const std::string& method() const noexcept { return method_; }
  const Url& url() const noexcept { return url_; }
  /// For a transfer that has ended and will throw nothing more.
  Url take_url() noexcept { return std::move(url_); }
  std::string& trailer_lines() noexcept { return trailer_lines_; }
  ByteStream take_upgraded() noexcept { return std::move(upgraded_); }

  /// Whether the exchange is over, and all of the response is waiting to be read.
  bool is_complete() const noexcept { return ended_ && response_ended_ && !failure_ && !error_; }

  TimePoint deadline() const noexcept { return deadline_; }
  void lift_deadline() noexcept { deadline_ = never; }

  // For its origin.

  /// Whether it may be sent again although the server may have acted on it.
  bool is_repeatable() const noexcept { return attempt_.idempotent() && !attempt_.streams(); }
  void start(ClientConnection& connection) noexcept;
  /// Ends the transfer, as a failure unless all of the response has come.
  void fail(TransferFailure failure) noexcept;

  /// The task that makes a connection for this transfer. While `dialing`, the origin counts on it.
  Task<> dial;
  bool dialing = false;

  // For its connection. None of these calls back into the connection.

  const Attempt& attempt() const noexcept { return attempt_; }
  bool wants_upload() const noexcept { return !ended_ && !upload_refused_; }
  bool has_whole_response() const noexcept { return response_ended_; }
  std::size_t window() const noexcept { return window_; }
  /// How much of the body is unread, and how much has been read.
  std::size_t buffered() const noexcept { return pieces_size_ + body_->size(); }
  std::uint64_t taken() const noexcept { return taken_; }

  void note_progress(TimePoint time) noexcept { last_progress_ = time; }
  void on_head(ResponseHead&& head) noexcept;
  void add_body(std::string_view piece);
  void add_body(Bytes piece);
  /// As `add_body`, but never with a copy.
  void add_large_piece(Bytes piece);
  /// From now on the body is whatever is in `input`, which saves a copy.
  void read_body_from(io::Buffer& input) noexcept { body_ = &input; }
  /// Ends that. The first `size` bytes are the rest of the body.
  void keep_body(std::size_t size) noexcept;
  void on_response_end(std::string trailer_lines) noexcept;
  void on_upgrade(ByteStream stream) noexcept { upgraded_ = std::move(stream); }
  void refuse_upload() noexcept { upload_refused_ = true; }

  /// The stream is gone, after all of the response.
  void on_stream_end() noexcept;
  /// The stream is gone. The request is queued again if `loss` allows that, which may call any connection.
  void on_stream_lost(const TransferFailure& failure, Loss loss) noexcept;

  /// Wakes whoever has what they wait for.
  void notify() noexcept;

 private:
  /// A request's flow waits while this much is unsent.
  static constexpr std::size_t upload_window = std::size_t{128} << 10;

  ~Transfer() override = default;

  void produce(const Payload& payload);
  void write(std::string_view piece, const Bytes* shared = nullptr);
  void keep_for_replay(std::string_view piece);

  bool can_read() const noexcept { return ended_ || (head_.status != 0 && buffered() >= wanted_); }
  bool can_write() const noexcept {
    return !wants_upload() || (stream_ != nullptr && (stream_->unsent() < upload_window || overflows()));
  }
  /// Whether the response has filled its window while nobody can read it.
  bool overflows() const noexcept { return !duplex_ && buffered() >= window_; }

  /// Waits until the head and `size` bytes of the body are there, or the transfer has ended.
  void await_body(std::size_t size);
  Bytes take_piece();
  void await(ext::Notify& notify, bool (Transfer::*ready)() const noexcept);
  TimePoint stall_deadline(TimePoint present) const noexcept;
  void set_window(std::size_t window) noexcept;
  void check_size(std::uint64_t size, std::size_t limit);
  void fail(std::exception_ptr error) noexcept;
  void end(bool stalled) noexcept;
  void end_span() noexcept;
  void throw_if_failed() const;

  const ClientOptions& options_;
  Origin& origin_;  ///< It may be gone once the transfer has ended.
  const Attempt& attempt_;
  const std::string method_;
  Url url_;
  RequestStream* stream_ = nullptr;  ///< Null while the transfer is queued, and once it has ended.

  TimePoint deadline_;
  TimePoint last_progress_;
  std::optional<TransferFailure> failure_;
  std::exception_ptr error_;  ///< A failure that is not the server's, such as that of the request's flow.
  ext::Notify reader_;
  ext::Notify writer_;
  int retries_ = 0;
  bool ended_ = false;
  bool may_have_acted_;  ///< The server may have, or the request's flow has been started.
  const bool ends_with_response_;

  /// All of the request's body so far, while `replayable_`.
  io::Buffer replay_;
  std::string trailers_;             ///< The lines that follow the request's body.
  CancelScope* producer_ = nullptr;  ///< Set while the request's flow runs.
  bool replayable_ = true;
  bool produced_ = false;  ///< The request's body and its trailers are complete.
  bool upload_refused_ = false;
  bool duplex_ = false;

  ResponseHead head_;
  /// The unread body is these pieces from `next_piece_` on, and then `*body_`.
  std::vector<Bytes> pieces_;
  std::size_t next_piece_ = 0;
  std::size_t pieces_size_ = 0;
  io::Buffer own_body_;
  io::Buffer* body_ = &own_body_;
  std::uint64_t taken_ = 0;
  std::size_t window_ = usual_window;
  std::size_t wanted_ = 0;  ///< How much of the body the reader waits for.
  std::string trailer_lines_;
  ByteStream upgraded_;
  bool response_ended_ = false;
};

}  // namespace weft::http::client
