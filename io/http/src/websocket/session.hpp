// One end of a WebSocket, as a state machine with no stack of its own.
//
// Input queues the session on its loop, where it takes frames one at a time and calls the handlers as plain
// functions. A handler that waits keeps the stack that it is on. The input then fills up, and the peer's
// TCP window closes.
//
// A server also pauses its reading while the send queue is congested, so a client that does not read soon
// cannot send either. The pause lasts only until the client has taken what was queued when the pause began.
// Otherwise a producer that keeps the queue full would keep the client's messages from ever being handled. A
// client never pauses in this way, because two ends that did would wait for each other.
//
// A session always ends in this order: the send queue closes, the transport closes, the messages that had
// arrived are handled, the handlers' tasks are cancelled, and the close handler runs.
#pragma once

#include <cstdint>
#include <memory>

#include <weft/context.hpp>
#include <weft/ext/alarm.hpp>

#include "server/handler_call.hpp"
#include "server/protocol.hpp"
#include "websocket/send_queue.hpp"

namespace weft::ws {

/// What a handshake has agreed on.
struct WebSocketConfig {
  std::unique_ptr<detail::Handlers> handlers;
  Context context;
  Bytes subprotocol;
  std::size_t max_message_size;
  std::size_t max_send_queue;
  Delay ping_interval;
  Delay answer_timeout;
  std::uint8_t deflate_window_bits = 0;  ///< Zero without compression.
};

/// Ends the tasks that `handlers` have started, calls `on_close` unless `outcome` is null, and destroys the
/// handlers. `owner` must own the running code's tasks.
void finish_handlers(ext::Owner& owner, std::unique_ptr<detail::Handlers>& handlers, const Socket& socket,
                     const Close* outcome) noexcept;

/// Only its loop may touch it.
class WebSocketSession : public http::Protocol, public http::HandlerOwner, ext::Runnable, ext::Alarm {
 public:
  WebSocketSession(Role role, io::ProtocolTransport& transport, std::shared_ptr<http::MemoryBudget> budget,
                   WebSocketConfig&& config);

  const Socket& socket() const noexcept { return socket_; }

 protected:
  io::ProtocolTransport& transport() const noexcept { return transport_; }
  const Close& outcome() const noexcept { return outcome_; }

 private:
  /// For reports: "websocket from 10.0.0.1:4711".
  virtual std::string name() const = 0;

  /// The last call, after the close handler. It may destroy the session.
  virtual void on_ended() noexcept = 0;

  struct FlushTask : Runnable {
    explicit FlushTask(WebSocketSession& its_session) noexcept;
    WebSocketSession& session;
  };

  enum class ReadState : std::uint8_t {
    not_yet,  ///< The open handler comes first.
    frames,
    closed,  ///< The peer's close frame has come.
    failed,  ///< After a violation. Input is discarded, since closing on it would cause a reset.
    ended,   ///< The input has ended without a close frame.
  };

  /// What the alarm is for.
  enum class AlarmPurpose : std::uint8_t { ping_time, answer, last_poll, close };

  SendQueue& queue() const noexcept { return *socket_.queue_; }

  bool has_input() const noexcept { return !transport_.input().empty() || reader_.has_message(); }

  bool is_paused() const noexcept {
    return transport_.output().consumed() < pause_end_ && queue().is_congested();
  }

  // reading.cpp: from bytes to handlers.
  void read_ahead() noexcept;
  void schedule_processing() noexcept;
  void process() noexcept;
  bool handle_frames() noexcept;
  bool handle_next();
  bool admit_frame() noexcept;
  void handle(ReceivedFrame frame);
  void handle_compressed(ReceivedFrame frame);
  void answer_pings() noexcept;
  void fail() noexcept;
  void report_failure() noexcept;
  void go_idle() noexcept;
  void end() noexcept;

  void start() noexcept override;
  void on_input() noexcept override;
  ext::Label label() const noexcept override { return {"websocket"}; }
  void suspending() noexcept override;

  // session.cpp: output, time limits and closing.
  void flush() noexcept;
  void update_state() noexcept;
  void begin_closing(int code, std::string_view reason) noexcept;
  void close_for_shutdown() noexcept { begin_closing(Close::going_away, "the server is shutting down"); }
  void close_as_lost(std::string_view reason) noexcept;
  void set_alarm(AlarmPurpose purpose) noexcept;
  void on_peer_alive() noexcept;
  void check_time() noexcept;

  void on_output() noexcept override;
  void on_closed() noexcept override;
  void drain() noexcept override;
  void abort() noexcept override;

  ReadState read_state_ = ReadState::not_yet;
  AlarmPurpose alarm_purpose_ = AlarmPurpose::ping_time;
  bool processing_ = false;        ///< Queued, or inside `process`.
  bool transport_closed_ = false;  ///< `on_closed` has been called.
  bool aborted_ = false;
  bool draining_ = false;
  io::ProtocolTransport& transport_;
  FlushTask flush_task_{*this};
  Close outcome_;  ///< Written by the send queue, when it closes.
  Socket socket_;
  std::unique_ptr<detail::Handlers> handlers_;
  const Context context_;
  FrameReader reader_;
  const Delay ping_interval_;
  const Delay answer_timeout_;
  ext::RunContext* run_context_ = nullptr;  ///< Set while handlers run.
  std::uint64_t pause_end_ = 0;             ///< Where in the output the pause ends, or zero.
  std::size_t allowance_ = 0;               ///< Queued bytes that start no new pause: what the last one left.
};

}  // namespace weft::ws
