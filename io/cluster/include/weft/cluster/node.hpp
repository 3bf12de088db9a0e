#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <weft/cluster/durable.hpp>
#include <weft/cluster/exposure.hpp>
#include <weft/cluster/options.hpp>
#include <weft/cluster/remote.hpp>
#include <weft/flow/flow.hpp>

namespace weft::entities::store {
class Store;
}

namespace weft::cluster {

namespace detail {

class NodeTransport;
using TransportPtr = std::shared_ptr<NodeTransport>;

/// Takes the bodies of a flow's items, and returns false when it wants no more.
using BodySink = ext::FunctionRef<bool(std::string_view)>;

/// Throws `std::invalid_argument` unless `name` can be part of a subject.
void check_name(std::string_view name);
std::string shard_name(std::string_view name, std::size_t shard, std::size_t shards);

std::shared_ptr<RemoteRoute> route_to(const TransportPtr& transport, const std::string& name);
Exposure expose(const TransportPtr& transport, std::string_view name, AnyActor actor,
                std::vector<MessageHandler> handlers, const ExposeOptions& options);
Exposure publish(const TransportPtr& transport, std::string_view name, std::function<void(BodySink)> run,
                 const PublishOptions& options);
bool subscribe(const TransportPtr& transport, const std::string& name, const SubscribeOptions& options,
               BodySink sink);
std::shared_ptr<const DurableMailbox> open_mailbox(const TransportPtr& transport, std::string_view name,
                                                   const DurableOptions& options);
Exposure consume(const TransportPtr& transport, std::string_view name, AnyActor actor,
                 std::vector<MessageHandler> handlers, const ConsumeOptions& options);
Exposure singleton(const TransportPtr& transport, std::string_view name, std::function<void()> function);

}  // namespace detail

/// A process's connection to the brokers, which it makes again whenever it breaks. A name has up to 100
/// letters, digits, `_` and `-`, in parts that dots may join; any other throws `std::invalid_argument`. Any
/// thread, except where noted. What it has handed out may outlive it, and then throws `Closed`. A wait
/// for the broker throws `TimedOut` at the caller's deadline or the node's timeout. If it is cancelled,
/// nothing stays connected or exposed that the call would have made.
class Node {
 public:
  /// Waits until a broker has taken the connection. Throws `ConnectFailed`, or `std::invalid_argument` for an
  /// option. Loops only.
  explicit Node(NodeOptions options);
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;

  /// Waits, shielded and for two leases at most, until the broker has all that was sent and the connection
  /// has ended.
  ~Node();

  /// Lets other processes send the actor these types of message. Several exposures of one name share its
  /// work. Waits until the broker knows of it. Loops only.
  template <class Message, class... More, class A>
  Exposure expose(std::string_view name, const ActorRef<A>& actor, const ExposeOptions& options = {}) const {
    return detail::expose(transport_, name, actor,
                          {detail::handler_for<Message>(actor), detail::handler_for<More>(actor)...},
                          options);
  }

  /// Never waits: the name is looked for when it is used.
  template <class A>
  Remote<A> remote(std::string_view name) const {
    detail::check_name(name);
    return Remote<A>(detail::route_to(transport_, std::string(name)));
  }

  /// `remote`, for a name that is exposed with this many `shards`.
  template <class A>
  Shards<A> sharded(std::string_view name, std::size_t shards) const {
    std::vector<Remote<A>> parts;
    do {
      parts.emplace_back(detail::route_to(transport_, detail::shard_name(name, parts.size(), shards)));
    } while (parts.size() < shards);
    return Shards<A>(std::move(parts));
  }

  /// Runs the flow once for each subscriber, in its context and at its pace. Waits until the broker knows of
  /// it. Loops only.
  template <class T, class Body>
  Exposure publish(std::string_view name, Flow<T, Body> items, const PublishOptions& options = {}) const {
    const auto run = [items = std::move(items)](detail::BodySink sink) {
      items.run([&](const T& item) { return sink(detail::encode(item)); });
    };
    return detail::publish(transport_, name, run, options);
  }

  /// Each run is a run of the flow that one process publishes under the name, and cancels that when it stops.
  /// It fails with `NoResponder`, `RemoteError` or `Interrupted`. Never waits.
  template <class T>
  Flow<T> subscribe(std::string_view name, const SubscribeOptions& options = {}) const {
    detail::check_name(name);
    return flow::detail::erased<T>(
        [transport = transport_, name = std::string(name), options](flow::detail::Sink<T> sink) {
          return detail::subscribe(transport, name, options,
                                   [&](std::string_view body) { return sink(detail::decode<T>(body)); });
        });
  }

  /// The durable mailbox of this name. Waits until it exists. Throws `NoResponder` if the brokers have no
  /// JetStream, and `RemoteError` if they refuse.
  template <class A>
  Durable<A> durable(std::string_view name, const DurableOptions& options = {}) const {
    return Durable<A>(detail::open_mailbox(transport_, name, options));
  }

  /// Asks the actor the messages of a durable mailbox, and removes each once its handler has returned.
  /// Several consumers share the work. Waits and throws as `durable` does. Loops only.
  template <class Message, class... More, class A>
  Exposure consume(std::string_view name, const ActorRef<A>& actor,
                   const ConsumeOptions& options = {}) const {
    return detail::consume(transport_, name, actor,
                           {detail::handler_for<Message>(actor), detail::handler_for<More>(actor)...},
                           options);
  }

  /// Calls `function` in one of the processes that call this with the same name, while the others stand by.
  /// The call is cancelled when this process loses its lease or closes the exposure, and made again after an
  /// exception. Waits and throws as `durable` does. Loops only.
  Exposure singleton(std::string_view name, std::function<void()> function) const {
    return detail::singleton(transport_, name, std::move(function));
  }

  /// Waits for a round trip to the broker, which comes after all that has been sent. Throws `TimedOut`.
  void flush() const;

  /// Whether it has a broker just now. Never waits.
  bool connected() const;

 private:
  friend std::unique_ptr<entities::store::Store> entity_store(const Node& node,
                                                              const EntityStoreOptions& options);

  detail::TransportPtr transport_;
};

/// In the handler of a remote ask, and the work that its context follows: when its time, counted from its
/// arrival, is up. Otherwise `never`. Nothing is cancelled at that time unless it is passed to
/// `with_deadline`. Never waits.
TimePoint deadline() noexcept;

}  // namespace weft::cluster
