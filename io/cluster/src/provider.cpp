#include "provider.hpp"

#include <algorithm>

#include <weft/event.hpp>
#include <weft/ext/at_exit.hpp>

namespace weft::cluster {
namespace detail {

const ContextKey<TimePoint> asker_deadline;

void Provider::start() {
  const NodeTransport::Lock lock(*transport);
  transport->attach(*this);
  open();
}

void Provider::serve() {
  const ext::AtExit retiring([&] { retire(); });
  try {
    run();
  } catch (const Closed&) {  // NOLINT(bugprone-empty-catch): it ends with its node
  }
}

void Provider::retire() noexcept {
  const NodeTransport::Lock lock(*transport);
  transport->detach(*this);
  abandon();
}

Task<> Provider::withdraw_with(const AnyActor& actor) {
  return spawn({.await_stack = true}, [this, &actor] {
    actor.join();
    const NodeTransport::Lock lock(*transport);
    withdraw();
  });
}

void Provider::withdraw() {
  closing_ = true;
  transport->unsubscribe(*this);
  transport->wake(changed_);
}

ActorProvider::ActorProvider(TransportPtr its_transport, std::string its_name, AnyActor actor,
                             std::vector<MessageHandler> handlers)
    : Provider(std::move(its_transport), std::move(its_name)),
      actor_(std::move(actor)),
      handlers_(std::move(handlers)) {
  if (!actor_) throw std::invalid_argument("the actor for '" + name + "' is an empty reference");
  for (const MessageHandler& handler : handlers_) {
    if (std::ranges::count(handlers_, handler.type, &MessageHandler::type) == 1) continue;
    throw std::invalid_argument("two messages of '" + name + "' are called " + std::string(handler.type) +
                                ": give one a wire_name");
  }
}

void ActorProvider::run() {
  const Task<> follower = withdraw_with(actor_);
  scope([this](Scope& asks) { deliver(asks); });
}

const MessageHandler& ActorProvider::handler_of(const InboundFrame& frame, std::string_view type) const {
  if (!frame.problem.empty()) throw RemoteError(RemoteError::Cause::malformed, frame.problem);
  if (frame.head.version > format_version) {
    throw RemoteError(
        RemoteError::Cause::unknown_type,
        "'" + name + "' does not know version " + std::to_string(frame.head.version) + " of the format");
  }
  const auto found = std::ranges::find(handlers_, type, &MessageHandler::type);
  if (found != handlers_.end()) return *found;
  if (frame.is_version_1()) {
    const auto has_name = [&](const MessageHandler& each) {
      return each.type.substr(each.type.rfind(':') + 1) == type;
    };
    const auto count = std::ranges::count_if(handlers_, has_name);
    if (count == 1) return *std::ranges::find_if(handlers_, has_name);
    if (count > 1) {
      throw RemoteError(
          RemoteError::Cause::unknown_type,
          "'" + name + "' takes several types called '" + std::string(type) + "', in different namespaces");
    }
  }
  throw RemoteError(RemoteError::Cause::unknown_type,
                    "'" + name + "' takes no message of type '" + std::string(type) + "'");
}

void ActorProvider::start_in_order(Scope& asks, std::function<void(ext::FunctionRef<void()>)> ask) {
  const auto admitted = std::make_shared<Event>();
  asks.spawn({.await_stack = true}, [admitted, ask = std::move(ask)] {
    ask([&] { admitted->set(); });
    admitted->set();
  });
  admitted->wait();
}

}  // namespace detail

TimePoint deadline() noexcept {
  const TimePoint* const carried = detail::asker_deadline.get();
  return carried != nullptr ? *carried : never;
}

}  // namespace weft::cluster
