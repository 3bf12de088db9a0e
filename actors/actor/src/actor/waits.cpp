#include "actor/waits.hpp"

#include <algorithm>
#include <bit>
#include <ranges>
#include <string>
#include <vector>

#include <weft/ext/at_exit.hpp>
#include <weft/ext/direct_call.hpp>

#include "actor/activation.hpp"

namespace weft::actor_detail {

namespace {

using Kind = Wait::Kind;

/// Only a thread that holds this lock may hold the locks of two cells.
constinit ext::SpinLock resolver_lock;

/// What an actor was seen to wait for.
struct Edge {
  ext::Ref<ActorCell> to;
  Kind kind = Kind::ask;
  const Wait* wait = nullptr;  ///< Only to be compared.
  bool posted = false;

  bool operator==(const Edge& other) const noexcept {
    return to == other.to && kind == other.kind && wait == other.wait;
  }
};

/// Each edge leaves the target of the one before, and the first leaves the target of the last.
using Cycle = std::vector<Edge>;

ActorCell& source(const Cycle& cycle, std::size_t index) noexcept {
  return *cycle[(index + cycle.size() - 1) % cycle.size()].to;
}

/// Under the actor's lock. A wait that is about to be cancelled holds nobody up.
Wait* live_wait(const ActorCell& actor) noexcept {
  if (!actor.waiting.load()) return nullptr;
  if (const Activation* const activation = actor.activation)
    return activation->wait->shielded || !activation->cancellation_due() ? activation->wait : nullptr;
  return actor.status == ActorCell::Status::held ? find_cold_state(actor)->deferred.get() : nullptr;
}

Edge edge_of(Wait& wait) noexcept {
  const ext::SpinGuard guard(wait.lock);
  if (wait.given_up) return {};
  return {ext::Ref<ActorCell>::share(wait.to.load(std::memory_order_relaxed)), wait.kind, &wait,
          wait.posted.load(std::memory_order_relaxed)};
}

Edge look(ActorCell& actor) noexcept {
  const ext::BiasedGuard guard(actor.lock);
  Wait* const wait = live_wait(actor);
  return wait != nullptr ? edge_of(*wait) : Edge();
}

/// Whom an actor's deferred send waits for, if that holds it.
ext::Ref<ActorCell> deferred_to(ActorCell& actor) noexcept {
  return actor.status == ActorCell::Status::held ? look(actor).to : ext::Ref<ActorCell>();
}

/// Calls `visit` with each edge on the way. False if they end, or run into a cycle of others.
bool leads_back(ActorCell& actor, auto visit) {
  ext::Ref<ActorCell> reference_point;  // Brent's method: it moves on after each power of two.
  ext::Ref<ActorCell> at;
  for (std::size_t steps = 1;; ++steps) {
    Edge edge = look(at ? *at : actor);
    if (!edge.to || edge.to == reference_point) return false;
    visit(edge);
    at = std::move(edge.to);
    if (at.get() == &actor) return true;
    if (std::has_single_bit(steps)) reference_point = at;
  }
}

/// Empty if the actor is on none. Nearly every walk ends so, and records nothing.
Cycle follow(ActorCell& actor) {
  Cycle path;
  const bool closed = leads_back(actor, [](const Edge& /*edge*/) {}) &&
                      leads_back(actor, [&](const Edge& edge) { path.push_back(edge); });
  return closed ? path : Cycle();
}

bool refuses_asks(ActorCell& actor) noexcept {
  const ext::BiasedGuard guard(actor.lock);
  return actor.mailbox().refuses_asks();
}

bool still_holds(const Cycle& cycle) noexcept {
  for (std::size_t index = cycle.size(); index-- > 0;) {
    const bool refusing = cycle[index].kind == Kind::ask && refuses_asks(*cycle[index].to);
    const Edge edge = look(source(cycle, index));
    if (edge != cycle[index] || (refusing && !edge.posted)) return false;
  }
  return true;
}

/// False if the mailbox is at its ceiling. Under the lock of the sender's actor, if it has one.
bool let_in(Sender& sender, ActorCell& target, Senders& done) noexcept {
  return &target == sender.actor ? target.mailbox().overdraw(sender, done)
                                 : MailboxAccess(target)->overdraw(sender, done);
}

/// The same for the edge of `actor`, under no cell's lock.
bool overdraw_edge(ActorCell& actor, ActorCell& target, Senders& done) noexcept {
  const ext::BiasedGuard guard(actor.lock);
  Wait* const wait = live_wait(actor);
  if (wait == nullptr) return true;
  {
    const ext::SpinGuard wait_guard(wait->lock);
    if (wait->kind != Kind::room || wait->to.load(std::memory_order_relaxed) != &target) return true;
  }
  return let_in(static_cast<Sender&>(*wait), target, done);
}

const char* verb_of(Kind kind) noexcept {
  if (kind == Kind::room) return "is at the max_overdraft of";
  return kind == Kind::join ? "joins" : kind == Kind::spawn ? "constructs" : "asks";
}

std::string describe(const Cycle& cycle) {
  constexpr std::size_t most_named = 16;
  std::string text = "deadlock: " + title(source(cycle, 0));
  for (std::size_t index = 0; index < std::min(cycle.size(), most_named); ++index) {
    if (index != 0) text += ", which";
    text += std::string(" ") + verb_of(cycle[index].kind) + " " + title(*cycle[index].to);
  }
  if (cycle.size() > most_named) text += ", and so on through " + std::to_string(cycle.size()) + " actors";
  return text;
}

/// True if the searcher must give up. Its edge then counts no more.
bool remedy(const Cycle& cycle, Wait& searcher, Senders& done) noexcept {
  const ext::SpinGuard guard(resolver_lock);
  if (!still_holds(cycle)) return false;
  for (std::size_t index = 0; index < cycle.size(); ++index) {
    if (cycle[index].kind == Kind::room && overdraw_edge(source(cycle, index), *cycle[index].to, done))
      return false;
  }
  // A reply that a handler has kept may yet come, so it is reason enough for an overdraft but not for an
  // error.
  if (std::ranges::any_of(cycle, [](const Edge& edge) { return edge.kind == Kind::reply; })) return false;
  const ext::SpinGuard wait_guard(searcher.lock);
  searcher.given_up = true;
  return true;
}

}  // namespace

std::exception_ptr break_cycle(ActorCell& actor, Wait& wait, ActorCell& target) noexcept {
  if (!target.waiting.load()) [[likely]]
    return nullptr;
  const Cycle cycle = follow(actor);
  if (cycle.empty() || cycle.front().wait != &wait) return nullptr;
  Senders done;
  const bool stuck = remedy(cycle, wait, done);
  resume(done);
  return stuck ? std::make_exception_ptr(Deadlock(describe(cycle))) : nullptr;
}

void wait_as(ActorCell* actor, Wait& wait, ActorCell& target, ext::FunctionRef<void()> park) {
  if (actor == nullptr || &ext::RunContext::current()->work() != actor) return park();
  wait.shielded = ext::RunContext::current()->shielded();
  // An actor that is asking this one directly has no edge yet. It must have, for this wait to find a cycle.
  ext::Ref<ActorCell> kept;
  if (ext::in_direct_call() && !actor->activation->asked_by_task()) {
    kept = ext::Ref<ActorCell>::share(&target);
    ext::release_caller();
  }
  const ext::AtExit retracting([&] { retract(*actor); });
  actor->activation->before_waiting();
  publish(*actor, wait);
  if (const std::exception_ptr deadlock = break_cycle(*actor, wait, target)) std::rethrow_exception(deadlock);
  park();
}

const ext::Work* ActorCell::enclosing_work() const noexcept {
  return activation != nullptr ? activation->enclosing_work() : nullptr;
}

void ActorWait::find_parties(ext::Parties& parties) noexcept {
  {
    const ext::SpinGuard guard(wait_.lock);
    wait_.searched = true;
  }
  Edge edge = edge_of(wait_);
  if (!edge.to || (edge.kind == Kind::ask && !edge.posted && refuses_asks(*edge.to))) return;
  parties.verb = edge.kind == Kind::room ? "waits for room in" : verb_of(edge.kind);
  parties.remedy = ext::Parties::Remedy::fail_always;
  if (edge.kind == Kind::reply) parties.proof = ext::Parties::Proof::never;
  // A deferred send has no stack to wait on, so it counts as a part of this wait. It can always be let in.
  for (std::vector<ext::Ref<ActorCell>> passed; std::ranges::count(passed, edge.to) == 0;) {
    ext::Ref<ActorCell> next = deferred_to(*edge.to);
    if (!next) break;
    passed.push_back(std::exchange(edge.to, std::move(next)));
    parties.proof = ext::Parties::Proof::never;
  }
  parties.add(*edge.to);
}

bool ActorWait::overdraw() noexcept {
  const ext::Ref<ActorCell> target = edge_of(wait_).to;
  const ext::Ref<ActorCell> next = target ? deferred_to(*target) : ext::Ref<ActorCell>();
  if (!next) return false;
  Senders done;
  const ext::AtExit resuming([&] { resume(done); });
  const ext::SpinGuard guard(resolver_lock);
  return overdraw_edge(*target, *next, done);
}

bool RoomWait::overdraw() noexcept {
  const Edge edge = edge_of(wait_);
  if (!edge.to || edge.kind != Kind::room || deferred_to(*edge.to)) return ActorWait::overdraw();
  auto& sender = static_cast<Sender&>(wait_);
  Senders done;
  const ext::AtExit resuming([&] { resume(done); });
  if (sender.actor == nullptr) return let_in(sender, *edge.to, done);
  const ext::SpinGuard turn(resolver_lock);
  const ext::BiasedGuard guard(sender.actor->lock);
  return let_in(sender, *edge.to, done);
}

void RoomWait::overdue() noexcept {
  const ext::Ref<ActorCell> target = edge_of(wait_).to;
  if (!target) return;
  const ext::BiasedGuard guard(target->lock);
  if (const Activation* const activation = target->activation)
    return log_long_wait(*target, activation->loop());
  // That loop will find no wait to log, and this one will ask again.
  if (target->status == ActorCell::Status::queued && ext::current_loop() != nullptr)
    log_long_wait(*target, *ext::current_loop());
}

}  // namespace weft::actor_detail
