// One HTTP/2 connection, on nghttp2 and with no stack of its own.
//
// Frames are read as they arrive, and reading runs no users' code. Each request is then queued on the loop by
// itself, so handlers that wait overlap. The responses that handlers submit are framed late in the loop's
// turn, and are sent together.
//
// Flow control carries backpressure. A stream's window reopens as its handler takes the body, and a
// response's flow waits while its stream has too much unsent. The connection's own window reopens at once, so
// a slow handler holds up no other request.
#pragma once

#include <cstdint>
#include <memory>

#include <weft/ext/alarm.hpp>
#include <weft/ext/list.hpp>
#include <weft/ext/loop.hpp>

#include "h2/header_block_guard.hpp"
#include "h2/nghttp2.hpp"
#include "message/limits.hpp"
#include "server/protocol.hpp"

namespace weft::http::h2 {

class Http2Exchange;

/// Only its loop may touch it.
class Http2Session final : public Protocol, ext::Runnable, ext::Alarm {
 public:
  explicit Http2Session(ServerTransport& transport);

  // For its exchanges.
  ServerTransport& transport() const noexcept { return transport_; }
  ServerState& server() const noexcept { return transport_.worker().server(); }
  nghttp2_session* nghttp2() const noexcept { return nghttp2_.get(); }

  /// The time of the latest event.
  TimePoint event_time() const noexcept { return event_time_; }

  /// When a response's body last moved, on any stream.
  TimePoint last_sent() const noexcept { return last_sent_; }

  /// Sends what has been submitted, later in this turn.
  void schedule_processing() noexcept;

  /// Whether this stream's head is the placeholder for one that was too long.
  bool has_withheld(std::int32_t stream) const noexcept { return guard_.withheld() == stream; }

  /// The backlog is the unsent bytes of small responses and of small pieces of streamed ones. Larger ones
  /// count towards the budget by themselves. A turn's backlog mostly leaves with the turn, so it is charged
  /// only at the end of one, or by `charge_large_backlog`.
  void change_backlog(std::size_t before, std::size_t after) noexcept { backlog_ += after - before; }
  void charge_large_backlog() noexcept {
    if (backlog_ > output_limit) charge_.resize(backlog_);
  }

  /// Whether the budget is full, and the backlog is more than one turn of a client that reads would leave.
  bool is_short_of_memory() const noexcept {
    return (charge_.amount() > 0 || backlog_ > output_limit) && server().budget->is_full();
  }

  void destroy(Http2Exchange& exchange) noexcept;
  void drain() noexcept override;

  /// Reports a failure of the server's own, and closes the connection.
  void fail(const std::exception_ptr& error) noexcept;

 private:
  struct Nghttp2Callbacks;

  enum class SessionPhase : std::uint8_t {
    serving,
    shutdown_announced,  ///< A first GOAWAY is out. Requests may still be on their way.
    draining,            ///< The final GOAWAY has named the last request.
    lingering,           ///< All has been sent, and the transport lingers.
    closed,
  };

  /// Enough for a full socket buffer between two turns, and little for a new response to wait behind.
  static constexpr std::size_t output_limit = 4 * ServerTransport::high_water;

  // frames.cpp: the calls into nghttp2 and back.
  void open_nghttp2();
  void receive();
  void send();

  // session.cpp: events, time limits and the end.
  void start() noexcept override { on_input(); }
  void on_input() noexcept override;
  void on_output() noexcept override;
  void on_closed() noexcept override;
  void abort() noexcept override;

  void process() noexcept;
  void send_final_goaway();
  void finish() noexcept;
  void check_time();
  void check_read_rate();
  void arm_by(TimePoint deadline) noexcept;

  ServerTransport& transport_;
  std::unique_ptr<nghttp2_session, Nghttp2Deleter> nghttp2_;
  /// Owned. An exchange outlives its stream while its handler runs.
  ext::List<Http2Exchange, Http2Exchange> exchanges_;
  std::size_t count_ = 0;             ///< The size of `exchanges_`.
  Http2Exchange* opening_ = nullptr;  ///< The exchange whose head is arriving.
  std::size_t head_size_ = 0;         ///< The decompressed size of the latest head or trailers so far.
  std::size_t unconsumed_ = 0;        ///< The DATA of the running `receive`, for the connection's window.
  std::size_t resets_ = 0;            ///< How many streams the client has reset.
  HeaderBlockGuard guard_;
  TimePoint held_since_;  ///< When the guard began to hold a head.
  std::size_t backlog_ = 0;
  MemoryCharge charge_;        ///< For the backlog.
  ProgressTracker read_rate_;  ///< Of the connection as a whole, since its streams take turns.
  TimePoint event_time_ = now();
  TimePoint last_sent_;
  TimePoint idle_since_ = event_time_;
  TimePoint phase_began_;
  SessionPhase phase_ = SessionPhase::serving;
  bool queued_ = false;
  bool expired_ = false;  ///< The alarm has fired.
};

}  // namespace weft::http::h2
