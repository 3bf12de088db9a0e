#include "cluster/provider.hpp"

#include <algorithm>

#include <weft/event.hpp>

namespace weft::cluster {
namespace detail {

const ContextKey<TimePoint> asker_deadline;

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

namespace {

void retire(Provider& provider) noexcept {
  const Hub::Lock lock(*provider.hub);
  provider.hub->detach(provider);
  provider.abandon();
}

void serve(Provider& provider) {
  struct Retire {
    ~Retire() { retire(provider); }
    Provider& provider;
  } const at_end{provider};
  try {
    provider.run();
  } catch (const Closed&) {  // NOLINT(bugprone-empty-catch): it ends with its node
  }
}

}  // namespace
}  // namespace detail

Exposure::Exposure(std::shared_ptr<detail::Provider> provider) {
  const std::size_t loop = ext::index_of(ext::require_loop("cluster::Node::expose, publish or consume"));
  ext::require_stack();
  // From here on there is something to undo, which a destructor does.
  Exposure made;
  made.provider_ = std::move(provider);
  detail::Provider& started = *made.provider_;
  {
    const detail::Hub::Lock lock(*started.hub);
    started.hub->attach(started);
    started.open();
  }
  {
    const Context none;
    const ContextGuard guard(none);
    made.task_ = spawn_on(loop, {.name = "cluster " + started.name, .await_stack = true},
                          [&started] { detail::serve(started); });
  }
  started.hub->flush();
  *this = std::move(made);
}

Exposure& Exposure::operator=(Exposure other) noexcept {
  std::swap(provider_, other.provider_);
  std::swap(task_, other.task_);
  return *this;
}

Exposure::~Exposure() {
  if (!provider_) return;
  if (task_.valid() && !task_.done()) {
    try {
      shield([&] { with_timeout(provider_->hub->beats(2 * detail::beats_in_lease), [&] { close(); }); });
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): what is left is accounted for below
    }
  }
  task_ = {};
  detail::retire(*provider_);
}

void Exposure::close() const {
  if (!provider_) return;
  {
    const detail::Hub::Lock lock(*provider_->hub);
    provider_->withdraw();
  }
  join();
}

void Exposure::join() const {
  if (task_.valid()) task_.wait();
}

TimePoint deadline() noexcept {
  const TimePoint* const carried = detail::asker_deadline.get();
  return carried != nullptr ? *carried : never;
}

}  // namespace weft::cluster
