#include "route.hpp"

namespace weft::cluster::detail {
namespace {

/// A link that has missed this many grants is used only if there is no other.
constexpr int heartbeats_before_suspect = 3;

/// A route that nobody has used for this long closes its links.
constexpr int heartbeats_before_idle = 12 * heartbeats_per_lease;

/// The links of a node share this many bytes of replies, far fewer than a broker holds for one client.
constexpr std::size_t reply_window = std::size_t{8} << 20;

}  // namespace

void RemoteRoute::receive(InboundFrame& frame) {
  if (frame.no_responders) return give_up();
  // A process that stands by makes an offer without an address.
  if (frame.head.kind == FrameKind::offer) unanswered_ = 0;
  const auto known = [&](const RouteLink& link) { return link.peer() == frame.from && !link.closing; };
  if (frame.head.kind != FrameKind::offer || frame.from.empty() || std::ranges::any_of(links_, known)) return;
  RouteLink& link = links_.emplace_back(*this, *transport, std::move(frame.from));
  transport->attach(link);
  ++transport->links;
  link.post({.head = link.probe()});
}

void RemoteRoute::on_heartbeat() {
  if (queued_ > 0) unused_ = 0;
  if (grace_ > 0) --grace_;
  if (unused_ < heartbeats_before_idle) {
    ++unused_;
    // Where anything else listens to the subject, as a monitor does, the broker reports no absence.
    unanswered_ = has_links() ? 0 : unanswered_ + static_cast<int>(transport->caught_up());
    if (unanswered_ > heartbeats_per_lease) give_up();
    return find();
  }
  for (RouteLink& link : links_) {
    if (link.ahead().messages == 0 && link.pending_asks.empty()) link.close();
  }
  const auto entry = transport->routes.find(name);
  if (!links_.empty() || entry->second.use_count() > 1) return;
  transport->detach(*this);
  transport->routes.erase(entry);
}

void RemoteRoute::close_links() {
  for (RouteLink& link : links_) link.close();
}

void RemoteRoute::remove(RouteLink& link) {
  if (!link.pending_asks.empty() || (link.granted && !link.closing)) {
    counters().peers_lost.add();
    grace_ = heartbeats_per_lease;
  }
  for (const auto& [id, ask] : link.pending_asks) {
    ask->link = nullptr;
    transport->wake(ask->notify);
  }
  transport->detach(link);
  --transport->links;
  links_.remove_if([&](const RouteLink& each) { return &each == &link; });
  if (!has_links() && queued_ > 0) search();
}

std::unique_lock<Mutex> RemoteRoute::wait_in_line(ext::FunctionRef<TimePoint()> limit) {
  for (;;) {
    const TimePoint end = [&] {
      const NodeTransport::Lock lock(*transport);
      return limit();
    }();
    if (now() >= end) throw TimedOut();
    try {
      return with_deadline(end, [&] { return std::unique_lock(first_in_line_); });
    } catch (const TimedOut&) {  // NOLINT(bugprone-empty-catch): the next round decides
    }
  }
}

bool RemoteRoute::has_links() const noexcept {
  return std::ranges::any_of(links_, [](const RouteLink& link) { return !link.closing; });
}

RouteLink* RemoteRoute::pick() noexcept {
  if (!transport->connected()) return nullptr;
  const auto load = [](const RouteLink& link) {
    return std::tuple(link.silence() >= heartbeats_before_suspect, link.pending_asks.size(),
                      link.ahead().messages);
  };
  RouteLink* best = nullptr;
  for (RouteLink& link : links_) {
    if (!link.closing && link.has_credit() && (best == nullptr || load(link) < load(*best))) best = &link;
  }
  return best;
}

void RemoteRoute::search() {
  transport->attach(*this);
  ++searches_;
  unanswered_ = 0;
  if (transport->connected()) find();
}

void RemoteRoute::find() {
  transport->post(
      {.to = transport->subject("find", name), .from = address(), .head = {.kind = FrameKind::find}});
}

void RemoteRoute::give_up() {
  if (has_links() || grace_ > 0 || transport->just_reconnected()) return;
  failed_search_ = searches_;
  changed();
}

FrameHead RouteLink::probe() const {
  return {.kind = FrameKind::probe,
          .done_bytes = replied_,
          .window_bytes = reply_window / transport_.links + 1,
          .last = closing};
}

void RouteLink::receive(InboundFrame& frame) {
  if (says_gone(frame)) return route_.remove(*this);
  reset_silence();
  replied_ = std::max(replied_, frame.head.sent_bytes);
  if (frame.head.kind == FrameKind::reply && frame.head.sent_bytes != 0) post({.head = probe()});
  if (frame.head.kind == FrameKind::grant) {
    granted = true;
    take_grant(frame.head);
    if (frame.head.last) close();
    return route_.changed();
  }
  if (frame.head.kind != FrameKind::reply && frame.head.kind != FrameKind::error) return;
  const auto found = pending_asks.extract(frame.head.id);
  if (found.empty()) return;
  PendingAsk& ask = *found.mapped();
  ask.link = nullptr;
  ask.answer = std::move(frame);
  transport_.wake(ask.notify);
}

void RouteLink::on_heartbeat() {
  if ((closing && pending_asks.empty()) || !keep_alive(probe())) route_.remove(*this);
}

}  // namespace weft::cluster::detail
