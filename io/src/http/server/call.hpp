#pragma once

#include <exception>

#include <weft/ext/owner.hpp>
#include <weft/ext/strand.hpp>

#include "http/server/responder.hpp"
#include "http/server/site.hpp"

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
  Call(Site& site, const Endpoint& endpoint, Ticket ticket) noexcept
      : site_(site), endpoint_(endpoint), ticket_(std::move(ticket)) {}

  /// Waits for what was started by the destructors of the response and of all that its flow held.
  ~Call() { close(); }

  /// Waits for the handler and its flow, and ends what they have started. Their exceptions become responses,
  /// so it throws only what `responder` does.
  void run(Request& request, Responder& responder);

  // What the protocol tells it, before or during `run`. None of these waits.

  void cancel() noexcept { strand_.cancel(); }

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

  Response respond_to(const std::exception_ptr& failure, Request& request);

  // outflow.cpp
  void stream(Response response, Request& request, Responder& responder);

  Site& site_;
  const Endpoint& endpoint_;
  Ticket ticket_;
  ext::Strand strand_{*this, this};
  Outflow* outflow_ = nullptr;  ///< While the flow runs.
  bool draining_ = false;
  bool left_ = false;
  bool lost_ = false;
};

}  // namespace weft::http
