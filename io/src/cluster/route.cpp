// The sender's side of a name.
//
// A route that is in use broadcasts `find` at every beat, and opens a link to each exposure that answers.
// Each message goes to the link that is least busy. Nobody agrees on who the members are: a route knows only
// whom it has heard from.
#include <algorithm>
#include <list>

#include <weft/cancel.hpp>
#include <weft/cluster/node.hpp>
#include <weft/log.hpp>
#include <weft/mutex.hpp>

#include "cluster/counters.hpp"
#include "cluster/link.hpp"

namespace weft::cluster::detail {
namespace {

/// A link that has missed this many grants is used only if there is no other.
constexpr int beats_before_doubt = 3;

/// A route that nobody has used for this long closes its links.
constexpr int beats_before_rest = 12 * beats_in_lease;

}  // namespace

class Link;

/// Under the hub's lock.
struct Call {
  TimePoint deadline;
  std::uint64_t id = 0;
  Link* link = nullptr;  ///< Null once it is answered, or its link has ended.
  std::optional<Frame> answer{};
  Bell bell{};
};

class Link final : public Outlet {
 public:
  Link(Route& route, Hub& hub, std::string peer) noexcept : Outlet(hub, std::move(peer)), route_(route) {}

  void receive(Frame& frame) override;
  void beat() override;

  /// Sends nothing more, and ends when its asks have.
  void close() {
    if (!std::exchange(closing, true)) post({.head = {.kind = Kind::probe, .last = true}});
  }

  bool closing = false;
  bool granted = false;
  std::unordered_map<std::uint64_t, Call*> calls;

 private:
  Route& route_;
};

/// Under the hub's lock, except where noted.
class Route final : public Endpoint {
 public:
  Route(HubPtr its_hub, std::string its_name) : hub(std::move(its_hub)), name(std::move(its_name)) {}

  /// Calls `use(link, lock)` on a link with credit. Senders that have to wait for one take turns. With no
  /// deadline they give up when none of them has moved for the node's timeout. Without the lock.
  template <class Use>
  void with_credit(TimePoint deadline, Use use) {
    std::uint64_t earlier_searches = 0;
    {
      Hub::Lock lock(*hub);
      hub->check_open();
      unused_ = 0;
      if (Link* const link = queued_ == 0 ? pick() : nullptr) return use(*link, lock);
      earlier_searches = searches_;
      ++queued_;
    }
    struct Leave {
      ~Leave() {
        const Hub::Lock lock(*route.hub);
        --route.queued_;
      }
      Route& route;
    } const leave{*this};

    const TimePoint arrived = now();
    const auto limit = [&] {
      return deadline != never ? never : hub->options().timeout.after(std::max(arrived, moved_));
    };
    with_deadline(deadline, [&] {
      const std::unique_lock turn = take_turn(limit);
      Hub::Lock lock(*hub);
      if (!has_links() && searches_ == earlier_searches) search();
      if (has_links() && pick() == nullptr) counters().credit_waits.add();
      Link* link = nullptr;
      const auto ready = [&] { return (link = pick()) != nullptr || failed_search_ > earlier_searches; };
      if (!lock.wait(bell_, ready, limit())) throw TimedOut();
      if (link == nullptr) throw NoResponder("nobody exposes '" + name + "'", false);
      moved_ = now();
      use(*link, lock);
    });
  }

  void receive(Frame& frame) override {
    if (frame.no_responders) return give_up();
    const auto known = [&](const Link& link) { return link.peer() == frame.from && !link.closing; };
    if (frame.head.kind != Kind::offer || frame.from.empty() || std::ranges::any_of(links_, known)) return;
    Link& link = links_.emplace_back(*this, *hub, std::move(frame.from));
    hub->attach(link);
    link.post({.head = {.kind = Kind::probe}});
  }

  void beat() override {
    if (queued_ > 0) unused_ = 0;
    if (patience_ > 0) --patience_;
    if (unused_ < beats_before_rest) {
      ++unused_;
      // Where anything else listens to the subject, as a monitor does, the broker reports no absence.
      unanswered_ = has_links() ? 0 : unanswered_ + 1;
      if (unanswered_ > beats_in_lease) give_up();
      return find();
    }
    for (Link& link : links_) {
      if (link.ahead().messages == 0 && link.calls.empty()) link.close();
    }
    const auto entry = hub->routes.find(name);
    if (!links_.empty() || entry->second.use_count() > 1) return;
    hub->detach(*this);
    hub->routes.erase(entry);
  }

  void changed() { hub->ring(bell_); }

  void remove(Link& link) {
    if (!link.calls.empty() || (link.granted && !link.closing)) {
      counters().peers_lost.add();
      patience_ = beats_in_lease;
    }
    for (const auto& [id, call] : link.calls) {
      call->link = nullptr;
      hub->ring(call->bell);
    }
    hub->detach(link);
    links_.remove_if([&](const Link& each) { return &each == &link; });
    if (!has_links() && queued_ > 0) search();
  }

  // Constant, and so is the address of each.
  const HubPtr hub;
  const std::string name;

  std::uint64_t asks = 0;

 private:
  /// The limit moves while the senders ahead do. Without the lock.
  std::unique_lock<Mutex> take_turn(ext::FunctionRef<TimePoint()> limit) {
    for (;;) {
      const TimePoint end = [&] {
        const Hub::Lock lock(*hub);
        return limit();
      }();
      if (now() >= end) throw TimedOut();
      try {
        return with_deadline(end, [&] { return std::unique_lock(turn_); });
      } catch (const TimedOut&) {  // NOLINT(bugprone-empty-catch): the next round decides
      }
    }
  }

  bool has_links() const noexcept {
    return std::ranges::any_of(links_, [](const Link& link) { return !link.closing; });
  }

  Link* pick() noexcept {
    if (!hub->connected()) return nullptr;
    const auto load = [](const Link& link) {
      return std::tuple(link.silence() >= beats_before_doubt, link.calls.size(), link.ahead().messages);
    };
    Link* best = nullptr;
    for (Link& link : links_) {
      if (!link.closing && link.has_credit() && (best == nullptr || load(link) < load(*best))) best = &link;
    }
    return best;
  }

  /// Takes a new address, so that the answer to an earlier search cannot pass for this one's.
  void search() {
    hub->attach(*this);
    ++searches_;
    unanswered_ = 0;
    if (hub->connected()) find();
  }

  void find() {
    hub->post({.to = hub->subject("find", name), .from = address(), .head = {.kind = Kind::find}});
  }

  void give_up() {
    if (has_links() || patience_ > 0 || hub->unsettled()) return;
    failed_search_ = searches_;
    changed();
  }

  std::list<Link> links_;
  Mutex turn_;  ///< Taken without the hub's lock. Whoever holds it may wait at the bell.
  Bell bell_;
  std::size_t queued_ = 0;
  TimePoint moved_;  ///< When a sender that had waited last got credit.
  std::uint64_t searches_ = 0;
  std::uint64_t failed_search_ = 0;
  // In beats.
  int unused_ = 0;
  int unanswered_ = 0;
  int patience_ = 0;  ///< A peer that was lost may only be changing brokers, or restarting.
};

void Link::receive(Frame& frame) {
  if (says_gone(frame)) return route_.remove(*this);
  if (frame.head.kind == Kind::grant) {
    granted = true;
    take_grant(frame.head);
    if (frame.head.last) close();
    return route_.changed();
  }
  if (frame.head.kind != Kind::reply && frame.head.kind != Kind::error) return;
  const auto found = calls.extract(frame.head.id);
  if (found.empty()) return;
  Call& call = *found.mapped();
  call.link = nullptr;
  call.answer = std::move(frame);
  hub_.ring(call.bell);
}

void Link::beat() {
  if ((closing && calls.empty()) || !keep_alive(closing)) route_.remove(*this);
}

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

void send_or_bury(const std::shared_ptr<Route>& route, std::string_view type, const Bytes& body) {
  try {
    send(route, type, body);
  } catch (const std::exception& error) {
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

// FNV-1a, whose low bits mix poorly, with its halves folded together.
std::size_t shard_of(std::string_view key, std::size_t shards) noexcept {
  std::uint32_t hash = 2166136261;
  for (const char byte : key) hash = (hash ^ static_cast<unsigned char>(byte)) * 16777619;
  return (hash ^ (hash >> 16)) % std::max<std::size_t>(shards, 1);
}

}  // namespace weft::cluster::detail
