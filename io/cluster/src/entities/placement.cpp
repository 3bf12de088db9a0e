#include "placement.hpp"

#include <bitset>

#include <weft/event.hpp>
#include <weft/runtime.hpp>

#include "../route.hpp"

namespace weft::cluster::detail {
namespace {

constexpr std::string_view entity_request_type = "entity";

/// An exposure needs an actor, whose end would end it.
struct Placeholder {};

/// An exception that keeps its type on the way to a caller.
struct CarriedError {
  template <class Error>
  static constexpr CarriedError of(std::string_view name) noexcept {
    return {name, [](const std::exception& error) { return dynamic_cast<const Error*>(&error) != nullptr; },
            [](const std::string& text) { throw Error(text); }};
  }

  std::string_view name;
  bool (*matches)(const std::exception&);
  void (*raise)(const std::string&);
};

/// Each comes before its base.
constexpr std::array carried_errors{CarriedError::of<storage::Moved>("moved"),
                                    CarriedError::of<entities::Rejected>("rejected"),
                                    CarriedError::of<storage::NoRoomToPostpone>("full"),
                                    CarriedError::of<entities::StoreError>("store"),
                                    CarriedError::of<entities::CorruptHistory>("corrupt"),
                                    CarriedError::of<entities::Interrupted>("interrupted"),
                                    CarriedError::of<std::invalid_argument>("invalid"),
                                    CarriedError::of<std::length_error>("length")};

/// The first line of a body, and the rest.
std::pair<std::string_view, std::string_view> split_first_line(std::string_view body) noexcept {
  const std::size_t end = std::min(body.find('\n'), body.size());
  return {body.substr(0, end), body.substr(std::min(end + 1, body.size()))};
}

}  // namespace

KindPlacement::KindPlacement(std::shared_ptr<NodeTransport> transport, std::string_view kind,
                             storage::Server& server)
    : ownership(transport, "entities." + std::string(kind), entity_shards),
      transport_(std::move(transport)),
      kind_(kind),
      server_(server) {}

std::string KindPlacement::name_of(std::string_view member) const {
  return ("entities." + kind_ + '.').append(member);
}

void KindPlacement::join() {
  const auto on_ask = [this](std::string_view body, const json::ParseOptions& /*options*/,
                             MessageHandler::Result /*result*/, ext::FunctionRef<void()> admitted) {
    admitted();
    return Bytes(answer(body));
  };
  const auto on_send = [](std::string_view /*body*/, const json::ParseOptions& /*options*/) {
    throw RemoteError(Cause::malformed, "a request to an entity must be an ask");
  };
  try {
    exposure_ = expose(transport_, name_of(ownership.id()), spawn_actor<Placeholder>(),
                       {{entity_request_type, on_send, on_ask}}, {});
    handing_over_ = spawn_on(this_loop::index(), {.name = "cluster " + kind_, .await_stack = true}, [this] {
      try {
        for (std::uint64_t seen = 0;; hand_over()) {
          NodeTransport::Lock lock(*transport_);
          lock.wait(ownership.changed, [&] { return ownership.losses != seen; });
          seen = ownership.losses;
        }
      } catch (const Closed&) {  // NOLINT(bugprone-empty-catch): it ends with its node
      }
    });
    ownership.join();
  } catch (const std::exception& error) {
    leave();
    throw entities::StoreError("this process cannot join the owners of the kind '" + kind_ +
                               "': " + error.what());
  } catch (const Cancelled&) {
    leave();
    throw;
  }
}

void KindPlacement::hand_over() {
  std::bitset<entity_shards> kept;
  {
    const NodeTransport::Lock lock(*transport_);
    for (std::size_t shard = 0; shard < entity_shards; ++shard) kept[shard] = ownership.keeps(shard);
  }
  try {
    with_timeout(transport_->options().lease,
                 [&] { server_.passivate([&](std::string_view key) { return !kept[shard_of_key(key)]; }); });
  } catch (const TimedOut&) {  // NOLINT(bugprone-empty-catch): a slow handler's write then fails
  }
  const NodeTransport::Lock lock(*transport_);
  for (std::size_t shard = 0; shard < entity_shards; ++shard) {
    if (kept[shard]) continue;
    if (appends.at(shard) != 0) ownership.unsettle(shard);
    ownership.release(shard);
  }
}

void KindPlacement::leave() noexcept {
  if (!handing_over_.valid()) return void(exposure_ = {});
  shield([&] {
    try {
      NodeTransport::Lock lock(*transport_);
      ownership.begin_leaving();
      lock.wait(
          ownership.changed, [&] { return !ownership.has_shards() || handing_over_.done(); },
          now() + transport_->heartbeats(2 * heartbeats_per_lease));
    } catch (const Closed&) {  // NOLINT(bugprone-empty-catch): the lease runs out instead
    }
    handing_over_ = {};
    ownership.leave();
    exposure_ = {};
  });
}

void KindPlacement::lead(ext::FunctionRef<void()> work) {
  try {
    ownership.while_owner(0, work);
  } catch (const Closed&) {
    Event().wait();
  }
}

std::string KindPlacement::serve(std::string_view key, std::string request) {
  if (!ownership.serves(shard_of_key(key))) throw storage::Moved("its shard is moving");
  return server_.serve(key, std::move(request));
}

std::string KindPlacement::answer(std::string_view body) {
  const auto [key, request] = split_first_line(body);
  try {
    return "ok\n" + serve(unescape_key(key), std::string(request));
  } catch (const std::exception& error) {
    const auto* const found =
        std::ranges::find_if(carried_errors, [&](const auto& each) { return each.matches(error); });
    return std::string(found != carried_errors.end() ? found->name : "failed") + '\n' + error.what();
  }
}

std::string KindPlacement::ask(const std::string& owner, std::string_view key, std::string_view request,
                               Delay limit) const {
  const std::shared_ptr<RemoteRoute> route = route_to(transport_, name_of(owner));
  Bytes reply;
  try {
    // A route waits for a peer that has gone, and meanwhile the shard may get another owner.
    route->with_credit(now() + std::chrono::milliseconds(100),
                       [](RouteLink& /*link*/, NodeTransport::Lock& /*lock*/) {});
    reply = with_timeout(limit, [&] {
      return RemoteAsk(route, entity_request_type, (escape_key(key) + '\n').append(request)).get();
    });
  } catch (const TimedOut&) {
    throw storage::Moved("its owner does not answer");
  } catch (const NoResponder&) {
    throw storage::Moved("its owner has gone");
  } catch (const RemoteError& error) {
    if (error.cause != Cause::stopped && error.cause != Cause::busy) throw;
    throw storage::Moved(error.what());
  }
  const auto [outcome, text] = split_first_line(reply);
  if (outcome == "ok") return std::string(text);
  const auto* const found = std::ranges::find(carried_errors, outcome, &CarriedError::name);
  if (found != carried_errors.end()) found->raise(std::string(text));
  throw RemoteError(Cause::failed, std::string(text));
}

std::string KindPlacement::call(std::string_view key, std::string request) {
  const std::size_t shard = shard_of_key(key);
  TimePoint began = now();
  const TimePoint own_deadline = this_task::deadline();
  const TimePoint deadline =
      std::min(own_deadline != never ? own_deadline : transport_->options().timeout.after(began),
               began + longest_call);
  // A request or a reply that a broker has lost shows only as silence, and so does a slow handler.
  std::chrono::nanoseconds patience = transport_->options().lease.length();
  for (int attempt = 0;; ++attempt, began = now()) {
    std::string owner;
    std::string problem;
    try {
      if (ownership.serves(shard)) return serve(key, request);
      {
        const NodeTransport::Lock lock(*transport_);
        transport_->check_open();
        if (ownership.is_deserted())
          throw ActorStopped("the last host of the kind '" + kind_ + "' has closed");
        owner = ownership.owner_of(shard);
      }
      if (!owner.empty() && owner != ownership.id())
        return ask(owner, key, request, std::min<std::chrono::nanoseconds>(patience, deadline - began));
    } catch (const storage::Moved& moved) {
      problem = moved.what();
    }
    if (now() - began >= patience) patience *= 2;
    const auto pause = std::min<std::chrono::nanoseconds>(
        std::chrono::microseconds(250L << std::min(attempt, 20)), transport_->heartbeats(1) / 2);
    NodeTransport::Lock lock(*transport_);
    if (owner.empty()) owner = ownership.owner_of(shard);
    lock.wait(
        ownership.changed, [&] { return ownership.owner_of(shard) != owner; },
        std::min(deadline, now() + pause));
    if (now() < deadline) continue;
    if (now() >= own_deadline) throw TimedOut();
    throw entities::StoreError("an entity of the kind '" + kind_ + "' has not answered in time: " +
                               (problem.empty() ? "it has no owner" : problem));
  }
}

}  // namespace weft::cluster::detail
