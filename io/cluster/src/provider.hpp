// A provider is the endpoint behind an `Exposure`: it serves an actor, a flow or a durable mailbox.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include <weft/cluster/node.hpp>
#include <weft/scope.hpp>

#include "transport.hpp"

namespace weft::cluster::detail {

class Provider : public NodeEndpoint {
 public:
  Provider(TransportPtr its_transport, std::string its_name) noexcept
      : transport(std::move(its_transport)), name(std::move(its_name)) {}
  virtual ~Provider() = default;

  /// Attaches and opens it.
  void start();
  /// Calls `run`, and then `retire`.
  void serve();
  /// Detaches it, and abandons its work. It may be called again.
  void retire() noexcept;

  /// Serves until it has been withdrawn and has finished its work. It is a task that belongs to no actor.
  virtual void run() = 0;

  // Under the transport's lock.

  /// Makes its subscriptions, once it is attached.
  virtual void open() = 0;
  /// Stops taking new work. It may be called again.
  virtual void withdraw();
  /// Gives up the work that is left, once it is detached. It may be called again.
  virtual void abandon() = 0;

  const TransportPtr transport;
  const std::string name;

 protected:
  /// A task that withdraws this provider when the actor has ended.
  Task<> withdraw_with(const AnyActor& actor);

  bool closing_ = false;  ///< Under the transport's lock, as is the next.
  ext::Notify changed_;   ///< Where `run` waits.
};

/// A provider that delivers to an actor.
class ActorProvider : public Provider {
 public:
  /// Throws `std::invalid_argument` if two types have one name.
  ActorProvider(TransportPtr its_transport, std::string its_name, AnyActor actor,
                std::vector<MessageHandler> handlers);

  void run() final;

 protected:
  /// `run`, with a scope for the asks that it starts.
  virtual void deliver(Scope& asks) = 0;

  /// Throws `RemoteError`.
  const MessageHandler& handler_of(const InboundFrame& frame) const {
    return handler_of(frame, frame.head.type);
  }
  const MessageHandler& handler_of(const InboundFrame& frame, std::string_view type) const;

  /// Calls `ask(admitted)` in a new task, and waits until that has called `admitted` or has returned.
  static void start_in_order(Scope& asks, std::function<void(ext::FunctionRef<void()> admitted)> ask);

  const AnyActor actor_;

 private:
  const std::vector<MessageHandler> handlers_;
};

/// The context key behind `cluster::deadline`.
extern const ContextKey<TimePoint> asker_deadline;

}  // namespace weft::cluster::detail
