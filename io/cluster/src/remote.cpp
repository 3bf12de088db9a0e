// What a `Remote` does with its route.
#include <weft/cluster/remote.hpp>

#include "counters.hpp"
#include "route.hpp"

namespace weft::cluster::detail {
namespace {

RemoteRoute& require(const std::shared_ptr<RemoteRoute>& route) {
  if (!route) throw std::logic_error("the remote reference is empty");
  return *route;
}

}  // namespace

std::shared_ptr<RemoteRoute> route_to(const TransportPtr& transport, const std::string& name) {
  const NodeTransport::Lock lock(*transport);
  transport->check_open();
  std::shared_ptr<NodeEndpoint>& entry = transport->routes[name];
  if (!entry) {
    entry = std::make_shared<RemoteRoute>(transport, name);
    transport->attach(*entry);
  }
  return std::static_pointer_cast<RemoteRoute>(entry);
}

std::string name_of(const std::shared_ptr<RemoteRoute>& route) { return require(route).name; }

void send(const std::shared_ptr<RemoteRoute>& route, std::string_view type, std::string_view body) {
  // While this waits, other code may reassign the caller's reference.
  const std::shared_ptr<RemoteRoute> kept = route;  // NOLINT(performance-unnecessary-copy-initialization)
  NodeTransport& transport = *require(kept).transport;
  checkpoint();
  const std::string context = transport.save_context();
  transport.check_size(context, body);
  kept->with_credit(this_task::deadline(),
                    [&](RouteLink& link, NodeTransport::Lock&) { link.send(type, context, body); });
  counters().sent.add();
}

void send_or_dead_letter(const std::shared_ptr<RemoteRoute>& route, std::string_view type,
                         ext::FunctionRef<Bytes(bool lossless)> encode) {
  Bytes body;
  try {
    body = encode(true);
    send(route, type, body);
  } catch (const std::exception& error) {
    try {
      if (body.empty()) body = encode(false);
    } catch (const json::WriteError&) {  // NOLINT(bugprone-empty-catch): the reason says it
    }
    const NodeTransport::Lock lock(*route->transport);
    route->transport->dead_letter({route->name, std::string(type), body, error.what()});
  }
}

RemoteAsk::RemoteAsk(std::shared_ptr<RemoteRoute> route, std::string_view type, std::string_view body)
    : route_(std::move(route)), ask_(new PendingAsk{require(route_).transport->deadline()}) {
  NodeTransport& transport = *route_->transport;
  checkpoint();
  OutboundFrame frame{.head = {.kind = FrameKind::ask, .type = std::string(type)},
                      .context = transport.save_context(),
                      .body = std::string(body)};
  transport.check_size(frame.context, body);
  route_->with_credit(ask_->deadline, [&](RouteLink& link, NodeTransport::Lock& lock) {
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(ask_->deadline - now()).count();
    frame.head.timeout_ms = std::max<std::int64_t>(left, 1);
    frame.head.id = ask_->id = ++route_->last_ask_id;
    link.post(std::move(frame));
    link.pending_asks[ask_->id] = ask_.get();
    ask_->link = &link;
    if (link.pending_asks.size() == 1) lock.write_on_unlock();
  });
  counters().sent.add();
}

RemoteAsk::RemoteAsk(RemoteAsk&&) noexcept = default;

RemoteAsk::~RemoteAsk() {
  if (!ask_) return;
  const NodeTransport::Lock lock(*route_->transport);
  if (ask_->link != nullptr) ask_->link->pending_asks.erase(ask_->id);
}

Bytes RemoteAsk::get() {
  {
    NodeTransport::Lock lock(*route_->transport);
    if (!lock.wait(ask_->notify, [&] { return ask_->link == nullptr; }, ask_->deadline)) throw TimedOut();
  }
  const std::unique_ptr<PendingAsk> ask = std::move(ask_);
  if (!ask->answer) throw NoResponder("the process that was asked as '" + route_->name + "' has gone", true);
  if (ask->answer->head.kind == FrameKind::error) throw_failure(*ask->answer);
  return std::move(ask->answer->body);
}

}  // namespace weft::cluster::detail
