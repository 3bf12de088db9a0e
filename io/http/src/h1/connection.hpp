// One HTTP/1.1 connection, as a state machine with no stack of its own.
//
// An event from the reactor queues the connection on its loop. The connection then takes requests from its
// input one at a time, calls each handler as a plain function, and adds the response to its output, which is
// sent when the loop's turn ends. A request that waits, in a handler or for its body, keeps the stack that it
// is on. Later requests stay in the input until that request is answered.
//
// No request is taken while the output is full, and the socket is not read while the input is full. So a
// client that does not read its responses soon cannot send either.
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
  /// Starts a connection on the calling loop, which is the worker's. Throws `std::system_error`.
  static void open(ServerWorker& worker, io::Fd fd, const Address& peer);

  ~Http1Connection();

 private:
  class Http1Exchange;
  struct UnreadBody;

  enum class ConnectionPhase : std::uint8_t {
    serving,
    upgrading,  ///< Another protocol starts when `process` ends.
    upgraded,   ///< That protocol has started, and gets every event.
    finishing,  ///< The last response is being sent, or the connection lingers after it.
  };

  /// Which timeout is running: `idle_timeout` between requests, or `header_timeout` for a head.
  enum class ReadTimeout : std::uint8_t { none, idle, head };

  Http1Connection(ServerWorker& worker, io::Fd fd, const Address& peer) noexcept;

  const ServerOptions& options() const noexcept { return worker().server().options; }

  // requests.cpp: from bytes to requests, and from responses to bytes.
  bool serve_one();
  void begin_tls();
  bool may_be_preface();
  bool try_serve_request(ParsedRequest& request);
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
  Http1Exchange* exchange_ = nullptr;  ///< The request whose handler is running.
  std::unique_ptr<Protocol> protocol_;
  /// The end of the running timeout. The alarm is moved only when this comes closer, so a busy connection
  /// does not touch the timer wheel.
  TimePoint deadline_ = never;
  HeadReader head_reader_;
  ConnectionPhase phase_ = ConnectionPhase::serving;
  ReadTimeout timeout_ = ReadTimeout::none;
  bool may_be_http2_ : 1 = true;
  bool processing_ : 1 = false;        ///< Queued, or inside `process`.
  bool transport_closed_ : 1 = false;  ///< `on_closed` came during `process`.
  bool aborted_ : 1 = false;           ///< It closes as soon as the handler returns.
  bool expired_ : 1 = false;           ///< The deadline has passed.
  bool awaits_tls_ : 1 = false;        ///< TLS starts with the client's first byte.
  bool client_done_ : 1 = false;       ///< No more input is expected, so the close need not linger.
};

/// The part of a request's body that is still to come after the response, and will be skipped. Without this,
/// a client that sends a head and a short body separately would lose its connection at each refusal.
struct Http1Connection::UnreadBody : ext::Pooled {
  UnreadBody(std::uint64_t its_length, std::unique_ptr<ChunkReader> its_chunks) noexcept
      : length(its_length), chunks(std::move(its_chunks)) {}

  std::uint64_t length;  ///< For a chunked body, how much more of it is tolerated.
  std::unique_ptr<ChunkReader> chunks;
};

}  // namespace weft::http::h1
