#include "waits/graph.hpp"

#include <algorithm>

#include <weft/ext/spin_lock.hpp>
#include <weft/log.hpp>

#include "support/named_work.hpp"

namespace weft::detail {

PartyList::PartyList(const WaitNode& node, bool with_names) : with_names_(with_names) {
  const bool ending = !node.diagnosis.empty() || (node.stop != nullptr && node.stop->stop_requested());
  if (!ending) node.wait.find_parties(*this);
}

void PartyList::add(const ext::Work& work) {
  const ext::Work* const queue = work.queued_in();
  all.push_back({queue != nullptr ? queue : &work, 0, with_names_ ? work.label().text() : std::string()});
}

void PartyList::add(Caller holder) {
  if (holder) all.push_back(WaitGraph::party_of(holder));
}

struct WaitGraph::State {
  /// Never destroyed, as a static runtime may outlive any other static.
  static State& only() {
    static State& state = *new State;
    return state;
  }

  ext::SpinLock lock;
  ext::List<WaitNode, WaitNode> nodes;
  std::unordered_map<const ext::Work*, Nodes> by_work;  ///< Several, as for the parts of a parallel loop.
  std::uint64_t clock = 0;                              ///< How many waits have been published.
};

WaitGraph::WaitGraph() noexcept : state_(State::only()) { state_.lock.lock(); }

WaitGraph::~WaitGraph() {
  state_.lock.unlock();
  for (const std::string& text : warnings_) log(LogLevel::warning, text);
}

WaitNode& WaitGraph::publish(ext::KnownWait& wait, LoopWaits* loop, EagerMode* eager_mode) {
  WaitNode& node = *(wait.node_ = new WaitNode(wait));
  const ext::RunContext* const run_context = wait.run_context_;
  const ext::Work& caller = run_context != nullptr ? run_context->work() : plain_thread();
  const ext::Work* const other = wait.publishing();
  for (const ext::Work* work = other != nullptr ? other : &caller; work != nullptr;
       work = work->enclosing_work()) {
    node.works.push_back(work);
    if (work != &plain_thread()) state_.by_work[work].push_back(&node);
  }
  if (run_context != nullptr) {
    node.serial = run_context->serial_;
    node.timed = run_context->deadline() != never;
    node.stop = run_context->shielded() ? nullptr : run_context->stop_token();
  }
  node.loop = loop;
  node.eager_mode = eager_mode;
  node.may_log_blocker = wait.is_backpressure();
  node.published_at = ++state_.clock;
  state_.nodes.push_back(node);
  return node;
}

void WaitGraph::remove(WaitNode& node) noexcept {
  node.unlink();
  for (const ext::Work* work : node.works) {
    const auto found = state_.by_work.find(work);
    if (found == state_.by_work.end()) continue;
    std::erase(found->second, &node);
    if (found->second.empty()) state_.by_work.erase(found);
  }
}

WaitGraph::Nodes WaitGraph::nodes() const {
  Nodes all;
  for (WaitNode& node : state_.nodes) all.push_back(&node);
  return all;
}

WaitGraph::Nodes WaitGraph::waits_of(const PartyList::Party& party) const {
  const auto found = state_.by_work.find(party.work);
  if (found == state_.by_work.end()) return {};
  Nodes waits = found->second;
  if (party.serial != 0)
    std::erase_if(waits, [&](const WaitNode* node) { return node->serial != party.serial; });
  return waits;
}

void WaitGraph::request(LoopWaits& loop) const noexcept { loop.request(state_.clock); }

void WaitGraph::confirm(const LoopWaits& loop, std::uint64_t time) const noexcept {
  for (WaitNode& node : state_.nodes) {
    const Waiter* const waiter = node.wait.waiter_;
    if (node.loop == &loop && (waiter == nullptr || waiter->fiber_ != nullptr)) node.confirmed_at = time;
  }
}

void WaitGraph::give_up(WaitNode& node, std::string diagnosis, const ext::Work* party) noexcept {
  node.diagnosis = std::move(diagnosis);
  node.abandoned = party;
  node.search_after = true;
  node.wait.waiter_->expire();
}

std::string WaitGraph::step(const char* verb, const ext::Work* party, const WaitNode& next) {
  std::string text = std::string(" ") + verb + " " + party->label().text();
  for (auto work = std::ranges::find(next.works, party); work != next.works.begin();)
    text += ", which waits for " + (*--work)->label().text();
  return text;
}

}  // namespace weft::detail
