// One WebSocket on its connection, as a state machine with no stack of its own.
//
// Input queues the session on its loop, where it takes frames one at a time and calls the handlers as plain
// functions. A handler that waits keeps the stack that it is on. The input then fills up, and the client's
// window closes.
//
// So it does when the channel is congested: a client that does not read stops itself. That pause lasts until
// the client has taken what was queued when it began, and no longer, or a producer that keeps the queue
// filled would keep the client from ever being heard.
//
// However it ends, the order is the same: the channel leaves `open`, the wire closes, the messages that had
// arrived are handled, the handlers' tasks are cancelled, and the close handler runs.
#pragma once

#include <cstdint>
#include <memory>

#include <weft/context.hpp>
#include <weft/ext/alarm.hpp>

#include "server/call.hpp"
#include "server/protocol.hpp"
#include "websocket/channel.hpp"

namespace weft::ws {

/// What a handshake has agreed on.
struct Terms {
  std::unique_ptr<detail::Handlers> handlers;
  Context context;
  Bytes subprotocol;
  std::size_t max_message_size;
  std::size_t max_send_queue;
  Delay ping_interval;
  Delay answer_timeout;
};

/// Only its loop may touch it.
class Session final : public http::Protocol, public http::HandlerOwner, ext::Runnable, ext::Alarm {
 public:
  Session(http::Wire& wire, Terms&& terms);

 private:
  struct Courier : Runnable {
    explicit Courier(Session& its_session) noexcept;
    Session& session;
  };

  enum class Reading : std::uint8_t {
    not_yet,  ///< The open handler comes first.
    frames,
    closed,  ///< The client's close frame has come.
    failed,  ///< After a violation input is discarded: closing on it would reset the connection.
    ended,   ///< The input has, with no close frame.
  };

  /// What the alarm is for.
  enum class Awaited : std::uint8_t { ping_time, answer, last_poll, close };

  Channel& channel() const noexcept { return *socket_.channel_; }

  bool has_input() const noexcept { return !wire_.input().empty() || reader_.has_message(); }

  bool is_paused() const noexcept {
    return wire_.output().consumed() < pause_end_ && channel().is_congested();
  }

  // reading.cpp: from bytes to handlers.
  void read_ahead() noexcept;
  void wake() noexcept;
  void work() noexcept;
  bool handle_frames() noexcept;
  bool handle_next();
  bool admit_frame() noexcept;
  void handle(Frame frame);
  void answer_pings() noexcept;
  void fail() noexcept;
  void report_failure() noexcept;
  void rest() noexcept;
  void end() noexcept;

  void start() noexcept override;
  void on_input() noexcept override;
  const http::Site& site() const noexcept override { return wire_.shard().site(); }
  ext::Label label() const noexcept override { return {"websocket"}; }
  void suspending() noexcept override;

  // session.cpp: output, time limits and closing.
  void deliver() noexcept;
  void settle() noexcept;
  void begin_closing(int code, std::string_view reason) noexcept;
  void say_goodbye() noexcept { begin_closing(Close::going_away, "the server is shutting down"); }
  void lose(std::string_view reason) noexcept;
  void await(Awaited awaited) noexcept;
  void heard() noexcept;
  void check_time() noexcept;

  void on_output() noexcept override;
  void on_closed() noexcept override;
  void drain() noexcept override { wake(); }
  void abort() noexcept override;

  Reading reading_ = Reading::not_yet;
  Awaited awaited_ = Awaited::ping_time;
  bool working_ = false;   ///< Queued, or inside `work`.
  bool released_ = false;  ///< The wire has closed.
  bool aborted_ = false;
  http::Wire& wire_;
  Courier courier_{*this};
  Close outcome_;  ///< The channel's while that is open.
  Socket socket_;
  std::unique_ptr<detail::Handlers> handlers_;
  const Context context_;
  FrameReader reader_;
  const Delay ping_interval_;
  const Delay answer_timeout_;
  ext::RunContext* run_context_ = nullptr;  ///< While handlers run.
  std::uint64_t pause_end_ = 0;    ///< A position in the output, or zero.
  std::size_t excused_ = 0;        ///< What was queued when the last pause ended, or less if that has shrunk.
};

}  // namespace weft::ws
