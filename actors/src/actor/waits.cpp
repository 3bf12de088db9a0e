#include "actor/waits.hpp"

#include <algorithm>
#include <bit>
#include <ranges>
#include <string>
#include <vector>

#include "actor/activation.hpp"

namespace weft::actor_detail {

namespace {

using Kind = Wait::Kind;

/// What an actor was seen to wait for.
struct Edge {
  ext::Ref<Cell> to;
  Kind kind = Kind::ask;
  const Wait* wait = nullptr;  ///< Only to be compared.
  bool posted = false;

  bool operator==(const Edge& other) const noexcept {
    return to == other.to && kind == other.kind && wait == other.wait;
  }
};

/// Each edge leaves the target of the one before, and the first leaves the target of the last.
using Cycle = std::vector<Edge>;

Cell& source(const Cycle& cycle, std::size_t index) noexcept {
  return *cycle[(index + cycle.size() - 1) % cycle.size()].to;
}

/// Under the actor's lock. A wait that is about to be cancelled holds nobody up.
Wait* live_wait(const Cell& actor) noexcept {
  if (!actor.waiting.load()) return nullptr;
  if (const Activation* const activation = actor.activation)
    return activation->wait->shielded || !activation->cancellation_due() ? activation->wait : nullptr;
  return actor.status == Cell::Status::held ? find_extra(actor)->deferred.get() : nullptr;
}

Edge look(Cell& actor) noexcept {
  const ext::BiasedGuard guard(actor.lock);
  Wait* const wait = live_wait(actor);
  if (wait == nullptr) return {};
  const ext::SpinGuard wait_guard(wait->lock);
  if (wait->given_up) return {};
  return {ext::Ref<Cell>::share(wait->to.load(std::memory_order_relaxed)), wait->kind, wait,
          wait->posted.load(std::memory_order_relaxed)};
}

/// Calls `visit` with each edge on the way. False if they end, or run into a cycle of others.
bool leads_back(Cell& actor, auto visit) {
  ext::Ref<Cell> landmark;  // Brent's method: it moves on after each power of two.
  ext::Ref<Cell> at;
  for (std::size_t steps = 1;; ++steps) {
    Edge edge = look(at ? *at : actor);
    if (!edge.to || edge.to == landmark) return false;
    visit(edge);
    at = std::move(edge.to);
    if (at.get() == &actor) return true;
    if (std::has_single_bit(steps)) landmark = at;
  }
}

/// Empty if the actor is on none. Nearly every walk ends so, and keeps no record.
Cycle follow(Cell& actor) {
  Cycle path;
  const bool closed = leads_back(actor, [](const Edge& /*edge*/) {}) &&
                      leads_back(actor, [&](const Edge& edge) { path.push_back(edge); });
  return closed ? path : Cycle();
}

bool turns_away(Cell& actor) noexcept {
  const ext::BiasedGuard guard(actor.lock);
  return actor.mailbox().turns_away();
}

bool still_holds(const Cycle& cycle) noexcept {
  for (std::size_t index = cycle.size(); index-- > 0;) {
    const bool refusing = cycle[index].kind == Kind::ask && turns_away(*cycle[index].to);
    const Edge edge = look(source(cycle, index));
    if (edge != cycle[index] || (refusing && !edge.posted)) return false;
  }
  return true;
}

/// False if the mailbox is at its ceiling.
bool overdraw_edge(Cell& actor, Cell& target, Senders& done) noexcept {
  const ext::BiasedGuard guard(actor.lock);
  Wait* const wait = live_wait(actor);
  if (wait == nullptr) return true;
  {
    const ext::SpinGuard wait_guard(wait->lock);
    if (wait->kind != Kind::room || wait->to.load(std::memory_order_relaxed) != &target) return true;
  }
  auto& sender = static_cast<Sender&>(*wait);
  return &target == &actor ? target.mailbox().overdraw(sender, done)
                           : MailboxAccess(target)->overdraw(sender, done);
}

std::string describe(const Cycle& cycle) {
  constexpr std::size_t most_named = 16;
  std::string text = "deadlock: " + title(source(cycle, 0));
  for (std::size_t index = 0; index < std::min(cycle.size(), most_named); ++index) {
    if (index != 0) text += ", which";
    switch (cycle[index].kind) {
      case Kind::room: text += " is at the max_overdraft of "; break;
      case Kind::ask:
      case Kind::reply: text += " asks "; break;
      case Kind::join: text += " joins "; break;
      case Kind::spawn: text += " constructs "; break;
    }
    text += title(*cycle[index].to);
  }
  if (cycle.size() > most_named) text += ", and so on through " + std::to_string(cycle.size()) + " actors";
  return text;
}

/// True if the searcher must give up. Its edge then counts no more.
bool remedy(const Cycle& cycle, Wait& searcher, Senders& done) noexcept {
  static constinit ext::SpinLock one_at_a_time;
  const ext::SpinGuard guard(one_at_a_time);
  if (!still_holds(cycle)) return false;
  for (std::size_t index = 0; index < cycle.size(); ++index) {
    if (cycle[index].kind == Kind::room && overdraw_edge(source(cycle, index), *cycle[index].to, done))
      return false;
  }
  // A reply that has been put aside may yet come, so it is reason enough for an overdraft but not for an
  // error.
  if (std::ranges::any_of(cycle, [](const Edge& edge) { return edge.kind == Kind::reply; })) return false;
  const ext::SpinGuard wait_guard(searcher.lock);
  searcher.given_up = true;
  return true;
}

}  // namespace

std::exception_ptr break_cycle(Cell& actor, Wait& wait, Cell& target, bool* on_cycle) noexcept {
  if (!target.waiting.load()) [[likely]]
    return nullptr;
  const Cycle cycle = follow(actor);
  if (cycle.empty() || cycle.front().wait != &wait) return nullptr;
  if (on_cycle != nullptr) *on_cycle = true;
  Senders done;
  const bool stuck = remedy(cycle, wait, done);
  resume(done);
  return stuck ? std::make_exception_ptr(Deadlock(describe(cycle))) : nullptr;
}

}  // namespace weft::actor_detail
