#pragma once

#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <string_view>

#include <weft/ext/owner.hpp>
#include <weft/ext/run_context.hpp>

#include "server/response_sink.hpp"
#include "server/state.hpp"

namespace weft::http {

/// How a response has ended, as far as the server can tell.
struct ResponseOutcome {
  int status;
  std::uint64_t bytes;           ///< How much of the body went to the protocol.
  std::string_view broken_by{};  ///< "failure", "client" or "server", if the body was broken off.
  Headers headers{};
  Headers trailers{};
};

/// The owner of a server's running handlers: a request's or a WebSocket's. The server cannot end before them,
/// so a handler must not wait for its own server's end.
class HandlerOwner : public ext::Owner {
 public:
  /// Null for the client's end of a WebSocket.
  virtual const ServerState* server() const noexcept = 0;

 protected:
  HandlerOwner() = default;
  ~HandlerOwner() = default;
};

/// One run of a handler and of the flow that the handler returns, in any protocol. It owns the tasks and
/// callbacks that they start, and lives on the handler's stack. Only its loop may touch it.
class HandlerCall final : public HandlerOwner {
 public:
  using OutcomeListener = std::function<void(const Request&, const ResponseOutcome&)>;

  HandlerCall(ServerState& server, const RouteEndpoint& endpoint, IncomingRequest& request) noexcept
      : server_(server), endpoint_(endpoint), request_(request) {}

  /// Waits for tasks that were started by the destructors of the response and of its flow.
  ~HandlerCall() { close(); }

  /// Runs the handler and its flow, and ends the tasks that they have started. Their exceptions become
  /// responses, so this throws only what `sink` throws.
  void run(ResponseSink& sink);

  /// Whether the server may yet replace `response` or break it off.
  static bool may_change(const Response& response) noexcept {
    return response.is_streamed() || response.body().size() > MemoryBudget::small;
  }

  /// Has `listener` called once the outcome is final.
  void on_outcome(OutcomeListener listener);

  /// For a handler that has not returned yet. It is dropped if the client is not reading.
  void send_interim(int status, Headers headers);

  const IncomingRequest& request() const noexcept { return request_; }

  /// The call that the running code belongs to, or null.
  static HandlerCall* current() noexcept;

  // Events from the protocol, before or during `run`. None of these waits.

  void cancel() noexcept { run_context_.cancel(); }

  /// The client will send no more, and may have gone. Cancels the handler if the route has
  /// `cancel_on_disconnect`.
  void on_input_ended() noexcept;

  /// Nothing can reach the client any more. Does what `on_input_ended` does, and cancels the flow.
  void on_client_gone() noexcept;

  /// The server is shutting down. Ends an event stream, which would otherwise outlast any grace period.
  void drain() noexcept;

  /// The sink may have room again.
  void resume() noexcept;

  /// Whether the running code is a handler of this server, or a task of one.
  static bool is_inside(const ServerState* server) noexcept;

 private:
  class BodyWriter;

  const ServerState* server() const noexcept override { return &server_; }
  ext::Label label() const noexcept override { return {"request", endpoint_.name}; }
  void suspending() noexcept override;

  void respond(ResponseSink& sink);
  void respond_in_span(ResponseSink& sink);
  void send_large_or_streamed(Response response, ResponseSink& sink);
  Bytes charge_body(const Bytes& body, bool is_first);
  void report_outcome(const ResponseOutcome& outcome) noexcept;
  void abandon() noexcept;

  // body_writer.cpp
  void stream(Response response, ResponseSink& sink);

  ServerState& server_;
  const RouteEndpoint& endpoint_;
  IncomingRequest& request_;
  PerLoopCounter::Increment in_flight_;
  std::unique_ptr<OutcomeListener> listener_;
  ext::RunContext run_context_{*this, this};
  ResponseSink* interim_sink_ = nullptr;  ///< Set while the handler runs.
  BodyWriter* writer_ = nullptr;          ///< Set while the flow runs.
  bool draining_ = false;
  bool input_ended_ = false;
  bool client_gone_ = false;
};

}  // namespace weft::http
