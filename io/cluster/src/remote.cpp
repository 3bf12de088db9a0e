// What a `Remote` does with its route.
#include <weft/cluster/remote.hpp>

#include "counters.hpp"
#include "route.hpp"

namespace weft::cluster::detail {
namespace {

Route& require(const std::shared_ptr<Route>& route) {
  if (!route) throw std::logic_error("the remote reference is empty");
  return *route;
}

}  // namespace

std::shared_ptr<Route> route_to(const HubPtr& hub, const std::string& name) {
  const Hub::Lock lock(*hub);
  hub->check_open();
  std::shared_ptr<Endpoint>& entry = hub->routes[name];
  if (!entry) {
    entry = std::make_shared<Route>(hub, name);
    hub->attach(*entry);
  }
  return std::static_pointer_cast<Route>(entry);
}

std::string name_of(const std::shared_ptr<Route>& route) { return require(route).name; }

void send(const std::shared_ptr<Route>& route, std::string_view type, std::string_view body) {
  // While this waits, other code may reassign the caller's reference.
  const std::shared_ptr<Route> kept = route;  // NOLINT(performance-unnecessary-copy-initialization)
  Hub& hub = *require(kept).hub;
  checkpoint();
  const std::string context = hub.save_context();
  hub.check_size(context, body);
  kept->with_credit(this_task::deadline(), [&](Link& link, Hub::Lock&) { link.send(type, context, body); });
  counters().sent.add();
}

void send_or_bury(const std::shared_ptr<Route>& route, std::string_view type,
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
    const Hub::Lock lock(*route->hub);
    route->hub->bury({route->name, std::string(type), body, error.what()});
  }
}

Answer::Answer(std::shared_ptr<Route> route, std::string_view type, std::string_view body)
    : route_(std::move(route)), call_(new Call{require(route_).hub->deadline()}) {
  Hub& hub = *route_->hub;
  checkpoint();
  Packet packet{.head = {.kind = Kind::ask, .type = std::string(type)},
                .context = hub.save_context(),
                .body = std::string(body)};
  hub.check_size(packet.context, body);
  route_->with_credit(call_->deadline, [&](Link& link, Hub::Lock& lock) {
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(call_->deadline - now()).count();
    packet.head.timeout_ms = std::max<std::int64_t>(left, 1);
    packet.head.id = call_->id = ++route_->asks;
    link.post(std::move(packet));
    link.calls[call_->id] = call_.get();
    call_->link = &link;
    if (link.calls.size() == 1) lock.hurry();
  });
  counters().sent.add();
}

Answer::Answer(Answer&&) noexcept = default;

Answer::~Answer() {
  if (!call_) return;
  const Hub::Lock lock(*route_->hub);
  if (call_->link != nullptr) call_->link->calls.erase(call_->id);
}

Bytes Answer::get() {
  {
    Hub::Lock lock(*route_->hub);
    if (!lock.wait(call_->bell, [&] { return call_->link == nullptr; }, call_->deadline)) throw TimedOut();
  }
  const std::unique_ptr<Call> call = std::move(call_);
  if (!call->answer) throw NoResponder("the process that was asked as '" + route_->name + "' has gone", true);
  if (call->answer->head.kind == Kind::error) throw_failure(*call->answer);
  return std::move(call->answer->body);
}

}  // namespace weft::cluster::detail
