#include "route.hpp"

namespace weft::cluster::detail {
namespace {

/// A link that has missed this many grants is used only if there is no other.
constexpr int beats_before_doubt = 3;

/// A route that nobody has used for this long closes its links.
constexpr int beats_before_rest = 12 * beats_in_lease;

/// The links of a node share this many bytes of replies, far fewer than a broker holds for one client.
constexpr std::size_t reply_window = std::size_t{8} << 20;

}  // namespace

void Route::receive(Frame& frame) {
  if (frame.no_responders) return give_up();
  const auto known = [&](const Link& link) { return link.peer() == frame.from && !link.closing; };
  if (frame.head.kind != Kind::offer || frame.from.empty() || std::ranges::any_of(links_, known)) return;
  Link& link = links_.emplace_back(*this, *hub, std::move(frame.from));
  hub->attach(link);
  ++hub->links;
  link.post({.head = link.probe()});
}

void Route::beat() {
  if (queued_ > 0) unused_ = 0;
  if (patience_ > 0) --patience_;
  if (unused_ < beats_before_rest) {
    ++unused_;
    // Where anything else listens to the subject, as a monitor does, the broker reports no absence.
    unanswered_ = has_links() ? 0 : unanswered_ + static_cast<int>(hub->caught_up());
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

void Route::remove(Link& link) {
  if (!link.calls.empty() || (link.granted && !link.closing)) {
    counters().peers_lost.add();
    patience_ = beats_in_lease;
  }
  for (const auto& [id, call] : link.calls) {
    call->link = nullptr;
    hub->ring(call->bell);
  }
  hub->detach(link);
  --hub->links;
  links_.remove_if([&](const Link& each) { return &each == &link; });
  if (!has_links() && queued_ > 0) search();
}

std::unique_lock<Mutex> Route::take_turn(ext::FunctionRef<TimePoint()> limit) {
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

bool Route::has_links() const noexcept {
  return std::ranges::any_of(links_, [](const Link& link) { return !link.closing; });
}

Link* Route::pick() noexcept {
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

void Route::search() {
  hub->attach(*this);
  ++searches_;
  unanswered_ = 0;
  if (hub->connected()) find();
}

void Route::find() {
  hub->post({.to = hub->subject("find", name), .from = address(), .head = {.kind = Kind::find}});
}

void Route::give_up() {
  if (has_links() || patience_ > 0 || hub->unsettled()) return;
  failed_search_ = searches_;
  changed();
}

Head Link::probe() const {
  return {.kind = Kind::probe,
          .done_bytes = replied_,
          .window_bytes = reply_window / hub_.links + 1,
          .last = closing};
}

void Link::receive(Frame& frame) {
  if (says_gone(frame)) return route_.remove(*this);
  note_life();
  replied_ = std::max(replied_, frame.head.sent_bytes);
  if (frame.head.kind == Kind::reply && frame.head.sent_bytes != 0) post({.head = probe()});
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
  if ((closing && calls.empty()) || !keep_alive(probe())) route_.remove(*this);
}

}  // namespace weft::cluster::detail
