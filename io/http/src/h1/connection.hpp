// One HTTP/1.1 connection, as a state machine with no stack of its own.
//
// The reactor's events queue the connection on its loop. It then takes requests from the input one at a time,
// calls each handler as a plain function and adds the response to the output, which leaves when the turn
// ends. A request that waits, in a handler or for its body, keeps the stack that it is on, and later requests
// stay in the input until it is answered. Requests are not taken while the output is full, and the socket is
// not read while the input is, so a client that does not read stops itself.
#pragma once

#include <cstdint>
#include <memory>

#include <weft/ext/alarm.hpp>
#include <weft/ext/loop.hpp>
#include <weft/ext/pool.hpp>

#include "h1/parser.hpp"
#include "server/protocol.hpp"

namespace weft::http::h1 {

/// It owns itself. Only its loop may touch it.
class Connection final : public ext::Pooled, Wire, Shard::Member, ext::Runnable, ext::Alarm {
 public:
  /// Starts one on the calling loop, which is the shard's. Throws `std::system_error`.
  static void open(Shard& shard, io::Fd fd, const Address& peer);

  ~Connection();

 private:
  class Exchange;
  struct Leftover;

  enum class Phase : std::uint8_t {
    serving,
    leaving,    ///< Another protocol starts when `work` ends.
    left,       ///< It has, and gets every event.
    finishing,  ///< The last response is being sent, or the connection lingers after it.
  };

  /// What the client has a limited time to send.
  enum class Awaited : std::uint8_t { nothing, request, head };

  Connection(Shard& shard, io::Fd fd, const Address& peer) noexcept;

  const ServerOptions& options() const noexcept { return shard().site().options; }

  // intake.cpp: from bytes to requests, and from responses to bytes.
  bool serve_one();
  void begin_tls();
  bool sees_preface();
  bool begin_request(Message& request);
  bool skip_leftover();
  void invite_body(Message& request);
  void respond(Message& request, const Response& response);
  std::size_t input_needed() const noexcept;

  // connection.cpp: events, time limits and the end.
  void wake() noexcept;
  void work() noexcept;
  void rest() noexcept;
  void finish() noexcept;
  void await_client(Awaited awaited) noexcept;
  void check_time() noexcept;
  void hand_over(std::unique_ptr<Protocol> protocol) noexcept;
  void start_protocol() noexcept;
  bool is_between_requests() noexcept { return input().empty(); }

  void on_input() noexcept override;
  void on_output() noexcept override;
  void on_closed() noexcept override;
  Delay stall_limit() const noexcept override { return options().stall_timeout; }
  void drain() noexcept override;
  void abort() noexcept override;
  void dispose() noexcept override { delete this; }

  std::unique_ptr<Leftover> leftover_;
  Exchange* exchange_ = nullptr;  ///< The one whose handler is running.
  std::unique_ptr<Protocol> protocol_;
  /// The alarm is moved only if this comes closer, so a busy connection leaves it alone.
  TimePoint deadline_ = never;
  HeadReader head_reader_;
  Phase phase_ = Phase::serving;
  Awaited awaited_ = Awaited::nothing;
  bool may_be_http2_ : 1 = true;
  bool working_ : 1 = false;      ///< Queued, or inside `work`.
  bool released_ : 1 = false;     ///< `on_closed` came while it was working.
  bool aborted_ : 1 = false;      ///< It closes as soon as the handler returns.
  bool expired_ : 1 = false;      ///< The deadline has passed.
  bool awaits_tls_ : 1 = false;   ///< It begins with the client's first byte.
  bool client_done_ : 1 = false;  ///< The client has said that it will send no more.
};

/// What is still to come of a body whose request has been answered. A client that sends a head and a short
/// body apart should not lose its connection to each refusal.
struct Connection::Leftover : ext::Pooled {
  Leftover(std::uint64_t its_length, std::unique_ptr<ChunkReader> its_chunks) noexcept
      : length(its_length), chunks(std::move(its_chunks)) {}

  std::uint64_t length;  ///< For chunks, how much more of them is put up with.
  std::unique_ptr<ChunkReader> chunks;
};

}  // namespace weft::http::h1
