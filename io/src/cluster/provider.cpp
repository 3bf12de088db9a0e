#include "cluster/provider.hpp"

#include <algorithm>

#include <weft/event.hpp>

namespace weft::cluster {
namespace detail {

const ContextKey<TimePoint> asker_deadline;

void Provider::withdraw() {
  closing_ = true;
  hub->unsubscribe(*this);
  hub->ring(bell_);
}

ActorProvider::ActorProvider(HubPtr its_hub, std::string its_name, AnyActor actor,
                             std::vector<Handler> handlers)
    : Provider(std::move(its_hub), std::move(its_name)),
      actor_(std::move(actor)),
      handlers_(std::move(handlers)) {
  if (!actor_) throw std::invalid_argument("the actor for '" + name + "' is an empty reference");
  for (const Handler& handler : handlers_) {
    if (std::ranges::count(handlers_, handler.type, &Handler::type) == 1) continue;
    throw std::invalid_argument("two messages of '" + name + "' are called " + std::string(handler.type) +
                                ": give one a wire_name");
  }
}

void ActorProvider::run() {
  const Task<> follower = spawn({.await_stack = true}, [this] {
    actor_.join();
    const Hub::Lock lock(*hub);
    withdraw();
  });
  scope([this](Scope& asks) { deliver(asks); });
}

const Handler& ActorProvider::handler_of(const Frame& frame, std::string_view type) const {
  if (!frame.problem.empty()) throw RemoteError(RemoteError::Cause::malformed, frame.problem);
  const auto found = std::ranges::find(handlers_, type, &Handler::type);
  if (found != handlers_.end()) return *found;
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
