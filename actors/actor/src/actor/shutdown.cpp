#include "actor/shutdown.hpp"

#include <functional>
#include <map>
#include <optional>
#include <ranges>
#include <vector>

#include <weft/actor/detail/post.hpp>
#include <weft/cancel.hpp>
#include <weft/ext/service.hpp>

#include "actor/activation.hpp"
#include "actor/references.hpp"
#include "actor/stop_order.hpp"

namespace weft::actor_detail {

namespace {

std::size_t pass_barrier(ActorCell& /*cell*/, Envelope& envelope) noexcept {
  EnvelopeFor<Barrier, NoAttachment>::of(envelope).held.get().passed.set_value();
  EnvelopeFor<Barrier, NoAttachment>::destroy(envelope);
  return sizeof(EnvelopeFor<Barrier, NoAttachment>);
}

constexpr EnvelopeOps barrier_ops = ops_with<Barrier, NoAttachment>(&pass_barrier);

/// Lets each actor handle what it has been sent. It may pass that on to one that is about to be stopped.
void await_mailboxes(std::span<const AnyActor> oldest_first) {
  for (const AnyActor& actor : std::views::reverse(oldest_first)) {
    if (!actor.alive() || actor.cell().status == ActorCell::Status::idle) continue;
    Barrier barrier;
    Future<> passed = barrier.passed.future();
    NoAttachment attachment;
    if (signal(actor.cell(), PendingSend(barrier_ops, barrier, attachment))) passed.wait();
  }
}

/// False if the time for an orderly end has run out.
bool stop_together(std::vector<const AnyActor*>& oldest_first) {
  for (std::size_t stopped = 0; const AnyActor* actor : std::views::reverse(oldest_first)) {
    stop_finally(*actor);
    if (++stopped % actors_between_yields == 0) ext::force_yield();
  }
  const auto join_all = [&] {
    for (; !oldest_first.empty(); oldest_first.pop_back()) oldest_first.back()->join();
  };
  while (!ext::wait_unless_stuck(join_all)) {
    kill_finally(*oldest_first.back());
    if (!ext::wait_unless_stuck([&] { oldest_first.back()->join(); })) return false;
  }
  return true;
}

void stop_in_order(std::span<const AnyActor> oldest_first) {
  std::map<StopStep, std::vector<const AnyActor*>, std::greater<>> groups;
  const AnyActor* actor = oldest_first.data();
  for (const StopStep& step : plan_stops(oldest_first)) groups[step].push_back(actor++);
  std::optional<StopStep::Rank> rank;
  std::span<const AnyActor> section = oldest_first.last(0);
  for (auto& [step, group] : groups) {
    if (rank != step.rank) {
      if (!rank || rank->section != step.rank.section)
        section = {&oldest_first[step.rank.section], section.data()};
      // A section of one is drained by its stop.
      if (section.size() > 1) ext::wait_unless_stuck([&] { await_mailboxes(section); });
      rank = step.rank;
    }
    if (!stop_together(group)) return;
  }
}

}  // namespace

void stop_all(std::span<const AnyActor> oldest_first, bool orderly) noexcept {
  if (orderly) stop_in_order(oldest_first);
  for (const AnyActor& actor : std::views::reverse(oldest_first)) kill_finally(actor);
  shield([&] {
    for (const AnyActor& actor : oldest_first) actor.join();
  });
}

}  // namespace weft::actor_detail
