#pragma once

#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <string_view>

#include <weft/ext/owner.hpp>
#include <weft/ext/run_context.hpp>

#include "server/responder.hpp"
#include "server/site.hpp"

namespace weft::http {

/// What runs a server's handlers, so that the server cannot end before it has.
class HandlerOwner : public ext::Owner {
 public:
  virtual const Site& site() const noexcept = 0;

 protected:
  HandlerOwner() = default;
  ~HandlerOwner() = default;
};

/// One run of a handler and of the flow that it returns, whatever the protocol. It owns the tasks and
/// callbacks that they start, and lives on their stack. Only its loop may touch it.
class Call final : public HandlerOwner {
 public:
  /// How a response has ended, as far as the server can tell.
  struct Outcome {
    int status;
    std::uint64_t bytes;           ///< Of the body that went to the protocol.
    std::string_view broken_by{};  ///< "failure", "client" or "server", if the body was broken off.
  };
  using Listener = std::function<void(const Request&, const Outcome&)>;

  Call(Site& site, const Endpoint& endpoint, Incoming& request) noexcept
      : site_(site), endpoint_(endpoint), request_(request) {}

  /// Waits for what was started by the destructors of the response and of all that its flow held.
  ~Call() { close(); }

  /// Waits for the handler and its flow, and ends what they have started. Their exceptions become responses,
  /// so it throws only what `responder` does.
  void run(Responder& responder);

  /// Whether the server may yet replace `response` or break it off.
  static bool is_provisional(const Response& response) noexcept {
    return response.is_streamed() || response.body().size() > Budget::small;
  }

  /// Has `listener` called once the outcome is final.
  void on_outcome(Listener listener);

  const Incoming& request() const noexcept { return request_; }

  /// The one that the running code belongs to, or null.
  static Call* current() noexcept;

  // What the protocol tells it, before or during `run`. None of these waits.

  void cancel() noexcept { run_context_.cancel(); }

  /// The client will send no more, and may have gone. It cancels a route that asks for that.
  void client_left() noexcept;

  /// Nothing can reach the client any more. As `client_left`, and it ends the flow.
  void client_lost() noexcept;

  /// The server is shutting down. It ends an event stream, which would otherwise outlast any grace.
  void drain() noexcept;

  /// The responder may have room again.
  void resume() noexcept;

  /// Whether the running code is a handler of this site's, or belongs to one.
  static bool is_inside(const Site* site) noexcept;

 private:
  class Outflow;

  const Site& site() const noexcept override { return site_; }
  ext::Label label() const noexcept override { return {"request", endpoint_.name}; }
  void suspending() noexcept override;

  void conclude(Response response, Responder& responder);
  Bytes hold(const Bytes& body, bool is_first);
  void announce(const Outcome& outcome) noexcept;
  void abandon() noexcept;

  // outflow.cpp
  void stream(Response response, Responder& responder);

  Site& site_;
  const Endpoint& endpoint_;
  Incoming& request_;
  Quota::Ticket in_flight_;
  std::unique_ptr<Listener> listener_;
  ext::RunContext run_context_{*this, this};
  Outflow* outflow_ = nullptr;  ///< While the flow runs.
  bool draining_ = false;
  bool left_ = false;
  bool lost_ = false;
};

}  // namespace weft::http
