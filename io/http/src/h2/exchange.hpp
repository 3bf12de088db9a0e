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
#include "message/inflow.hpp"
#include "server/call.hpp"

namespace weft::http::h2 {

/// One request and its response. Its session forgets it when both the stream and the handler have ended. Only
/// its loop may touch it.
class Exchange final : public ext::Pooled,
                       public ext::Link<Exchange>,
                       ext::Runnable,
                       Responder,
                       Inflow::Source {
 public:
  Exchange(Session& session, std::int32_t stream) noexcept;

  std::int32_t stream() const noexcept { return stream_; }

  // The request, as its frames arrive.
  void on_field(Header field) { head_.add(field); }
  void on_head(bool is_last);
  void on_data(std::string_view data);
  void on_body_end() noexcept;

  /// Moves the next `size` bytes of the response's body to `output`.
  void pass_data(io::OutputQueue& output, std::size_t size);

  /// The response has been sent, and the request has not ended. The rest of that is of no use, but some
  /// clients discard a response that a reset follows, so they are given time to end the stream themselves.
  void linger() noexcept;

  /// Its part of the session's backlog.
  std::size_t backlog() const noexcept { return backlog_; }

  /// Nothing more can be sent or received. It may destroy this object.
  void on_stream_closed() noexcept;

  /// Tells the handler what has happened to the stream and the server.
  void notice() noexcept;

  /// Cancels the handler, or keeps it from starting.
  void abort() noexcept;

  /// When the client will have kept it waiting for too long.
  TimePoint deadline() const noexcept;
  void time_out();

 private:
  enum class Phase : std::uint8_t { head, queued, running, done };
  enum class Outcome : std::uint8_t { unknown, complete, failed };

  // exchange.cpp: from the request to the handler.
  const Endpoint& destination() const noexcept;
  void work() noexcept;
  void run() noexcept;
  void offer_body();
  void invite_body();
  void reopen_window(std::size_t size) noexcept;
  bool admit_data(std::size_t count);
  void refuse_body(const Error& error);
  void drop_received() noexcept;
  std::optional<Bytes> take() override;
  std::optional<Bytes> gather() override;
  std::uint64_t progress() const noexcept override { return arrived_; }
  bool blocks_others() const noexcept override { return charge_.blocks_others(); }

  // response.cpp: from the handler to the frames.
  void send_whole(const Response& response) override;
  void send_head(const Response& response) override;
  void send_piece(const Bytes& piece) override;
  void send_end(bool complete) override;
  bool has_room() noexcept override;

  bool is_output_full() const noexcept { return unsent_.size() >= Wire::high_water; }
  void set_backlog(std::size_t size) noexcept {
    session_.change_backlog(std::exchange(backlog_, size), size);
  }
  void submit(const Response& response, bool with_body);
  void take_turns();
  void offer_data();
  ssize_t measure_data(std::size_t most, std::uint32_t& flags) noexcept;
  void reset(nghttp2_error_code reason);

  Session& session_;
  const std::int32_t stream_;
  Phase phase_ = Phase::head;
  Outcome outcome_ = Outcome::unknown;
  bool request_ended_ = false;
  bool owes_invitation_ = false;
  bool starved_ = true;  ///< nghttp2 asks for none of the body until it is told that there is more.
  bool closed_ = false;
  bool gathering_ = false;  ///< The body is wanted whole, so the window reopens as it arrives.
  bool lingering_ = false;
  HeadBuilder head_;
  Incoming request_;
  const Endpoint* endpoint_ = nullptr;
  Quota::Ticket in_flight_;  ///< While a large response leaves.
  std::size_t backlog_ = 0;
  Call* call_ = nullptr;
  ext::Ref<Inflow> inflow_;
  io::Buffer received_;  ///< All of the request's body, or what its flow has not taken.
  std::uint64_t arrived_ = 0;
  Charge charge_;               ///< For the request's body.
  std::exception_ptr refusal_;  ///< Why the rest of it is dropped.
  io::OutputQueue unsent_;
  TimePoint last_moved_;
};

}  // namespace weft::http::h2
