// Logs a consumer whose long wait holds up its producers. That wait may be of any kind, and need not be in
// the graph, so it is the producers' waits for room that notice. Each names its *blocker*, and the blocker's
// loop then looks at what the blocker is parked on.
#include <algorithm>

#include "loop/loop.hpp"
#include "waits/graph.hpp"

namespace weft::detail {

bool WaitGraph::find_blocker(WaitNode& send) noexcept {
  if (!send.may_log_blocker) return false;
  send.blocker = nullptr;
  send.wait.overdue();
  return send.blocker != nullptr;
}

void WaitGraph::log_long_waits(ext::Loop& loop, const std::unordered_set<const ext::Work*>& blocker) {
  if (blocker.empty()) return;
  const TimePoint present = now();
  Parked parked;
  std::unordered_set<const ext::Work*> logged;
  std::vector<std::pair<const ext::Work*, std::chrono::seconds>> fresh;
  loop.each_parked([&](const Fiber& fiber, const ext::RunContext& run_context) {
    const Waiter* const waiter = fiber.shielded != nullptr ? fiber.shielded : run_context.waiter();
    if (waiter == nullptr || waiter->fiber_ == nullptr) return;
    parked.emplace(&run_context.work(), waiter);
    const auto waited = std::chrono::floor<std::chrono::seconds>(present - fiber.parked_since);
    if (waited < long_wait || !blocker.contains(&run_context.work())) return;
    logged.insert(&run_context.work());
    if (!std::exchange(waiter->logged_, true)) fresh.emplace_back(&run_context.work(), waited);
  });
  for (const auto& [work, waited] : fresh) {
    warn(work->label().text() + " holds up its senders with a wait that has lasted " +
         std::to_string(waited.count()) + " s: it" + chain_from(*work, parked));
  }
  for (WaitNode* node : nodes())
    node->may_log_blocker = node->may_log_blocker && !logged.contains(node->blocker);
}

/// Follows known waits as far as they go. The wait at their end is named if it is among `parked`.
std::string WaitGraph::chain_from(const ext::Work& work, const Parked& parked) const {
  constexpr std::size_t most_named = 16;
  std::string text;
  const auto append = [&](const std::string& part) { text += (text.empty() ? "" : ", which") + part; };
  const ext::Work* at = &work;
  Nodes seen;
  for (Nodes waits = waits_of({at, 0, {}}); !waits.empty();) {
    if (seen.size() == most_named || std::ranges::count(seen, waits.front()) != 0) return text;
    const PartyList parties(*seen.emplace_back(waits.front()), true);
    if (parties.all.empty()) break;
    const auto waiting =
        std::ranges::find_if(parties.all, [this](const auto& party) { return !waits_of(party).empty(); });
    const PartyList::Party& party = waiting != parties.all.end() ? *waiting : parties.all.front();
    waits = waits_of(party);
    if (!waits.empty()) {
      append(step(parties.verb, party.work, *waits.front()));
      at = waits.front()->works.front();
    } else if (!party.name.empty() || parked.contains(party.work)) {
      at = party.work;
      append(std::string(" ") + parties.verb + " " + (party.name.empty() ? at->label().text() : party.name));
    }
  }
  if (const auto last = parked.find(at); last != parked.end())
    append(std::string(" waits for ") + last->second->awaited_.what);
  return text;
}

}  // namespace weft::detail
