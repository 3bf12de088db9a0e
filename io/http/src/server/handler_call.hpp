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
};

/// What runs a server's handlers, so that the server cannot end before it has.
class HandlerOwner : public ext::Owner {
 public:
  virtual const ServerState& server() const noexcept = 0;

 protected:
  HandlerOwner() = default;
  ~HandlerOwner() = default;
};

/// One run of a handler and of the flow that it returns, whatever the protocol. It owns the tasks and
/// callbacks that they start, and lives on their stack. Only its loop may touch it.
class HandlerCall final : public HandlerOwner {
 public:
  using OutcomeListener = std::function<void(const Request&, const ResponseOutcome&)>;

  HandlerCall(ServerState& server, const RouteEndpoint& endpoint, IncomingRequest& request) noexcept
      : server_(server), endpoint_(endpoint), request_(request) {}

  /// Waits for what was started by the destructors of the response and of all that its flow held.
  ~HandlerCall() { close(); }

  /// Waits for the handler and its flow, and ends what they have started. Their exceptions become responses,
  /// so it throws only what `sink` does.
  void run(ResponseSink& sink);

  /// Whether the server may yet replace `response` or break it off.
  static bool may_change(const Response& response) noexcept {
    return response.is_streamed() || response.body().size() > MemoryBudget::small;
  }

  /// Has `listener` called once the outcome is final.
  void on_outcome(OutcomeListener listener);

  const IncomingRequest& request() const noexcept { return request_; }

  /// The one that the running code belongs to, or null.
  static HandlerCall* current() noexcept;

  // What the protocol tells it, before or during `run`. None of these waits.

  void cancel() noexcept { run_context_.cancel(); }

  /// The client will send no more, and may have gone. It cancels a route that asks for that.
  void on_input_ended() noexcept;

  /// Nothing can reach the client any more. As `on_input_ended`, and it ends the flow.
  void on_client_gone() noexcept;

  /// The server is shutting down. It ends an event stream, which would otherwise outlast any grace.
  void drain() noexcept;

  /// The responder may have room again.
  void resume() noexcept;

  /// Whether the running code is a handler of this site's, or belongs to one.
  static bool is_inside(const ServerState* server) noexcept;

 private:
  class BodyWriter;

  const ServerState& server() const noexcept override { return server_; }
  ext::Label label() const noexcept override { return {"request", endpoint_.name}; }
  void suspending() noexcept override;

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
  BodyWriter* writer_ = nullptr;  ///< While the flow runs.
  bool draining_ = false;
  bool input_ended_ = false;
  bool client_gone_ = false;
};

}  // namespace weft::http
