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
class Http1Connection final : public ext::Pooled,
                              ServerTransport,
                              ServerWorker::TrackedConnection,
                              ext::Runnable,
                              ext::Alarm {
 public:
  /// Starts one on the calling loop, which is the shard's. Throws `std::system_error`.
  static void open(ServerWorker& worker, io::Fd fd, const Address& peer);

  ~Http1Connection();

 private:
  class Http1Exchange;
  struct UnreadBody;

  enum class ConnectionPhase : std::uint8_t {
    serving,
    upgrading,  ///< Another protocol starts when `process` ends.
    upgraded,   ///< It has, and gets every event.
    finishing,  ///< The last response is being sent, or the connection lingers after it.
  };

  /// What the client has a limited time to send.
  enum class ReadTimeout : std::uint8_t { none, idle, head };

  Http1Connection(ServerWorker& worker, io::Fd fd, const Address& peer) noexcept;

  const ServerOptions& options() const noexcept { return worker().server().options; }

  // requests.cpp: from bytes to requests, and from responses to bytes.
  bool serve_one();
  void begin_tls();
  bool may_be_preface();
  bool begin_request(ParsedRequest& request);
  bool skip_unread_body();
  void send_continue(ParsedRequest& request);
  void respond(ParsedRequest& request, const Response& response);
  std::size_t input_needed() const noexcept;

  // connection.cpp: events, time limits and the end.
  void schedule_processing() noexcept;
  void process() noexcept;
  void go_idle() noexcept;
  void finish() noexcept;
  void set_read_timeout(ReadTimeout timeout) noexcept;
  void check_time() noexcept;
  void switch_protocol(std::unique_ptr<Protocol> protocol) noexcept;
  void start_protocol() noexcept;
  bool is_between_requests() noexcept { return input().empty(); }

  void on_input() noexcept override;
  void on_output() noexcept override;
  void on_closed() noexcept override;
  Delay stall_limit() const noexcept override { return options().stall_timeout; }
  void drain() noexcept override;
  void abort() noexcept override;
  void dispose() noexcept override { delete this; }

  std::unique_ptr<UnreadBody> unread_body_;
  Http1Exchange* exchange_ = nullptr;  ///< The one whose handler is running.
  std::unique_ptr<Protocol> protocol_;
  /// The alarm is moved only if this comes closer, so a busy connection leaves it alone.
  TimePoint deadline_ = never;
  HeadReader head_reader_;
  ConnectionPhase phase_ = ConnectionPhase::serving;
  ReadTimeout timeout_ = ReadTimeout::none;
  bool may_be_http2_ : 1 = true;
  bool processing_ : 1 = false;        ///< Queued, or inside `process`.
  bool transport_closed_ : 1 = false;  ///< `on_closed` came while it was working.
  bool aborted_ : 1 = false;           ///< It closes as soon as the handler returns.
  bool expired_ : 1 = false;           ///< The deadline has passed.
  bool awaits_tls_ : 1 = false;        ///< It begins with the client's first byte.
  bool client_done_ : 1 = false;       ///< The client has said that it will send no more.
};

/// What is still to come of a body whose request has been answered. A client that sends a head and a short
/// body apart should not lose its connection to each refusal.
struct Http1Connection::UnreadBody : ext::Pooled {
  UnreadBody(std::uint64_t its_length, std::unique_ptr<ChunkReader> its_chunks) noexcept
      : length(its_length), chunks(std::move(its_chunks)) {}

  std::uint64_t length;  ///< For chunks, how much more of them is put up with.
  std::unique_ptr<ChunkReader> chunks;
};

}  // namespace weft::http::h1
