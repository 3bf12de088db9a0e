#pragma once

#include <cstdint>
#include <exception>
#include <optional>

#include <weft/ext/list.hpp>
#include <weft/ext/loop.hpp>
#include <weft/ext/pool.hpp>
#include <weft/io/ext/output_queue.hpp>

#include "h2/head.hpp"
#include "h2/session.hpp"
#include "message/body_reader.hpp"
#include "server/handler_call.hpp"

namespace weft::http::h2 {

/// One request and its response, on one stream. The session destroys it when both the stream and the handler
/// have ended. Only its loop may touch it.
class Http2Exchange final : public ext::Pooled,
                            public ext::Link<Http2Exchange>,
                            ext::Runnable,
                            ResponseSink,
                            BodySource {
 public:
  Http2Exchange(Http2Session& session, std::int32_t stream) noexcept;

  std::int32_t stream() const noexcept { return stream_; }

  // The request, as its frames arrive.
  void on_field(Header field) { head_.add(field); }
  bool is_grpc() const noexcept { return head_.is_grpc(); }
  void on_head(bool is_last);
  void on_data(std::string_view data);
  void on_trailer(Header field);
  void on_body_end() noexcept;

  /// Moves the next `size` bytes of the response's body to `output`.
  void pass_data(io::OutputQueue& output, std::size_t size);

  /// The response has been sent, but the request has not ended. Nobody will read the rest of the request. But
  /// some clients discard a response that a reset follows, so they get time to end the stream themselves.
  void linger() noexcept;

  /// Its part of the session's backlog.
  std::size_t backlog() const noexcept { return backlog_; }

  /// Nothing more can be sent or received. It may destroy this object.
  void on_stream_closed() noexcept;

  /// Tells the handler what has happened to the stream and the server.
  void forward_events() noexcept;

  /// Cancels the handler, or keeps it from starting.
  void abort() noexcept;

  /// When the present wait for the client times out, or `never`.
  TimePoint deadline() const noexcept;
  void time_out();

  /// Whether its unsent response holds memory that others need.
  bool response_blocks_others() const noexcept {
    return !deferred_ && !unsent_.empty() && session_.server().budget->blocks_others(piece_size_);
  }

 private:
  enum class ExchangePhase : std::uint8_t { head, queued, running, done };
  enum class BodyEnd : std::uint8_t { unknown, complete, failed };

  // exchange.cpp: from the request to the handler.
  const RouteEndpoint& destination() const noexcept;
  void process() noexcept;
  void run() noexcept;
  void offer_body();
  void send_continue();
  void reopen_window(std::size_t size) noexcept;
  bool admit_data(std::size_t count);
  void refuse_body(const Error& error);
  void drop_received() noexcept;
  std::optional<Bytes> take() override;
  std::optional<Bytes> collect() override;
  Bytes take_trailers() override { return head_.take_trailers(); }
  std::uint64_t progress() const noexcept override { return arrived_; }
  bool blocks_others() const noexcept override { return charge_.blocks_others(); }

  // response.cpp: from the handler to the frames.
  void send_whole(const Response& response) override;
  void send_interim(int status, Headers headers) override;
  void send_head(const Response& response) override;
  void send_piece(const Bytes& piece) override;
  void send_trailers(const Bytes& lines) override;
  void send_end(bool complete) override;
  bool has_room() noexcept override;

  bool is_output_full() const noexcept { return unsent_.size() >= ServerTransport::high_water; }
  void set_backlog(std::size_t size) noexcept {
    session_.change_backlog(std::exchange(backlog_, size), size);
  }
  void submit(const Response& response, bool with_body);
  void interleave();
  void offer_data();
  ssize_t measure_data(std::size_t most, std::uint32_t& flags) noexcept;
  void reset(nghttp2_error_code reason);

  Http2Session& session_;
  const std::int32_t stream_;
  ExchangePhase phase_ = ExchangePhase::head;
  BodyEnd body_end_ = BodyEnd::unknown;
  bool request_ended_ = false;
  bool owes_continue_ = false;
  bool deferred_ = true;  ///< nghttp2 asks for no more of the body until it is resumed.
  bool closed_ = false;
  bool collecting_ = false;  ///< The body is wanted whole, so the window reopens as it arrives.
  bool lingering_ = false;
  bool long_lived_ = false;  ///< As in `StreamedBody`.
  HeadBuilder head_;
  IncomingRequest request_;
  const RouteEndpoint* endpoint_ = nullptr;
  PerLoopCounter::Increment in_flight_;  ///< Taken while a large response is sent.
  std::size_t backlog_ = 0;
  HandlerCall* call_ = nullptr;
  ext::Ref<BodyReader> body_reader_;
  io::Buffer received_;  ///< All of the request's body, or what its flow has not taken.
  std::uint64_t arrived_ = 0;
  MemoryCharge charge_;         ///< For the request's body.
  std::exception_ptr refusal_;  ///< Why the rest of the body is dropped.
  io::OutputQueue unsent_;
  std::size_t piece_size_ = 0;  ///< Of the large body, or of the latest piece, in `unsent_`.
  Bytes trailers_;              ///< The lines that follow the response's body.
  TimePoint last_progress_;
};

}  // namespace weft::http::h2
