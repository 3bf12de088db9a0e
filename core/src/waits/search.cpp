// One search of the wait graph. It takes time in proportion to what its roots lead to, unless it finds
// cycles.
#include <algorithm>
#include <utility>

#include "loop/loop.hpp"
#include "waits/graph.hpp"

namespace weft::detail {

namespace {

using Proof = ext::Parties::Proof;
using Remedy = ext::Parties::Remedy;

class Search {
 public:
  Search(WaitGraph& graph, const WaitGraph::Nodes& roots) : graph_(graph) {
    for (WaitNode* root : roots) vertex_of(*root);
    for (std::size_t index = 0; index < vertices_.size(); ++index) add_edges(index);
  }

  void run() {
    each_cycle(Aim::overdraft, [&](const Cycle& cycle) { return overdraw(cycle); });
    each_cycle(Aim::error, [this](const Cycle& cycle) { return fail(cycle); });
  }

 private:
  enum class Aim : std::uint8_t { overdraft, error };

  struct Edge {
    std::size_t to;
    const ext::Work* party;
  };

  struct Vertex {
    explicit Vertex(WaitNode& its_node) : node(&its_node), parties(its_node) {}

    WaitNode* node;
    PartyList parties;
    std::vector<Edge> edges;
    std::vector<std::size_t> dependants;
    bool overdrawn = false;

    bool stuck = false;
    std::size_t excess = 0;     ///< How many more of its parties must come free before it does.
    std::size_t next_edge = 0;  ///< Those before it lead to nothing stuck.
    std::size_t visit = 0;      ///< The last walk that came here.
  };

  /// The `next_edge` of each leads to the one after it.
  using Cycle = std::vector<Vertex*>;

  std::size_t vertex_of(WaitNode& node) {
    if (node.vertex >= vertices_.size() || vertices_[node.vertex].node != &node) {
      node.vertex = vertices_.size();
      vertices_.emplace_back(node);
    }
    return node.vertex;
  }

  void add_edges(std::size_t from) {
    for (std::size_t index = 0; index < vertices_[from].parties.all.size(); ++index) {
      const PartyList::Party party = vertices_[from].parties.all[index];
      for (WaitNode* node : graph_.waits_of(party)) {
        const std::size_t to = vertex_of(*node);
        vertices_[from].edges.push_back({to, party.work});
        vertices_[to].dependants.push_back(from);
      }
    }
  }

  static std::size_t spare_of(const Vertex& vertex, Aim aim) noexcept {
    const PartyList& parties = vertex.parties;
    const Proof proof = aim == Aim::error ? parties.proof : Proof::always;
    if (vertex.overdrawn || proof == Proof::never || parties.all.empty()) return SIZE_MAX;
    return proof == Proof::always ? parties.spare : parties.all.size() - 1;
  }

  /// Takes every wait to be stuck, and then frees those that cannot be.
  void find_stuck(Aim aim) {
    for (Vertex& vertex : vertices_) {
      vertex.stuck = true;
      vertex.excess = vertex.edges.size() - std::min(vertex.edges.size(), spare_of(vertex, aim));
      vertex.next_edge = 0;
    }
    for (Vertex& vertex : vertices_) {
      if (vertex.stuck && vertex.excess == 0) set_free(vertex);
    }
    if (aim != Aim::overdraft) return;
    // Every cycle is offered an overdraft: one that refuses must not hide the next, and a wait for one of
    // many senders must not take a search for each.
    for (Vertex& vertex : vertices_) {
      const auto leads_to_stuck = [this](const Edge& edge) { return vertices_[edge.to].stuck; };
      if (vertex.stuck) vertex.excess = std::ranges::count_if(vertex.edges, leads_to_stuck);
    }
  }

  void set_free(Vertex& first) {
    first.stuck = false;
    for (freed_.push_back(&first); !freed_.empty();) {
      const Vertex& vertex = *freed_.back();
      freed_.pop_back();
      for (const std::size_t index : vertex.dependants) {
        Vertex& dependant = vertices_[index];
        if (!dependant.stuck || dependant.excess == 0) continue;
        if (--dependant.excess != 0) continue;
        dependant.stuck = false;
        freed_.push_back(&dependant);
      }
    }
  }

  Cycle cycle_from(Vertex& start) {
    ++walks_;
    Cycle path;
    Vertex* at = &start;
    while (std::exchange(at->visit, walks_) != walks_) {
      path.push_back(at);
      while (!vertices_[at->edges[at->next_edge].to].stuck) ++at->next_edge;
      at = &vertices_[at->edges[at->next_edge].to];
    }
    path.erase(path.begin(), std::ranges::find(path, at));
    // The wait that is best ended comes first, and of equals the one that closed the cycle.
    std::ranges::rotate(path, std::ranges::max_element(path, {}, [](const Vertex* vertex) {
                          return std::pair(vertex->parties.remedy, vertex->node->published_at);
                        }));
    return path;
  }

  /// `treat` returns the wait that is to count as free from then on.
  void each_cycle(Aim aim, ext::FunctionRef<Vertex*(const Cycle&)> treat) {
    find_stuck(aim);
    for (Vertex& vertex : vertices_) {
      while (vertex.stuck) set_free(*treat(cycle_from(vertex)));
    }
  }

  static void expect_again(const Cycle& cycle) noexcept {
    const TimePoint present = now();
    for (const Vertex* vertex : cycle) {
      if (vertex->node->eager_mode != nullptr) vertex->node->eager_mode->raise(present);
    }
  }

  static Vertex* overdraw(const Cycle& cycle) {
    for (Vertex* vertex : cycle) {
      vertex->overdrawn = vertex->node->wait.overdraw();
      if (!vertex->overdrawn) continue;
      expect_again(cycle);
      return vertex;
    }
    return cycle.front();
  }

  /// `first`, and the stuck waits that it depends on.
  std::vector<Vertex*> stuck_under(Vertex& first) {
    first.visit = ++walks_;
    std::vector<Vertex*> reached{&first};
    for (std::size_t index = 0; index < reached.size(); ++index) {
      for (const Edge& edge : reached[index]->edges) {
        Vertex& next = vertices_[edge.to];
        if (next.stuck && std::exchange(next.visit, walks_) != walks_) reached.push_back(&next);
      }
    }
    return reached;
  }

  /// Whether one of `stuck` has a time limit, so that the cycle may end without an error.
  static bool may_expire(const Cycle& cycle, const std::vector<Vertex*>& stuck) noexcept {
    const auto insists = [](const Vertex* vertex) { return vertex->parties.remedy == Remedy::fail_always; };
    const auto timed = std::ranges::find_if(stuck, [](const Vertex* vertex) {
      const Remedy remedy = vertex->parties.remedy;
      return vertex->node->timed && remedy != Remedy::none && remedy != Remedy::abandon;
    });
    if (timed == stuck.end() || std::ranges::any_of(cycle, insists)) return false;
    (*timed)->node->search_after = true;
    return true;
  }

  /// Whether all have been seen parked since the last of them was published. Asks the loops for what is
  /// missing.
  bool confirmed(const std::vector<Vertex*>& stuck) {
    std::uint64_t latest = 0;
    for (const Vertex* vertex : stuck) latest = std::max(latest, vertex->node->published_at);
    bool all = true;
    for (const Vertex* vertex : stuck) {
      if (vertex->node->loop == nullptr || vertex->node->confirmed_at >= latest) continue;
      graph_.request(*vertex->node->loop);
      all = false;
    }
    return all;
  }

  std::string describe(const Cycle& cycle) const {
    constexpr std::size_t most_named = 16;
    std::string text = "deadlock: " + cycle.front()->node->works.front()->label().text();
    for (std::size_t index = 0; index < std::min(cycle.size(), most_named); ++index) {
      const Edge& edge = cycle[index]->edges[cycle[index]->next_edge];
      if (index != 0) text += ", which";
      text += WaitGraph::step(cycle[index]->parties.verb, edge.party, *vertices_[edge.to].node);
    }
    if (cycle.size() > most_named) text += ", and so on through " + std::to_string(cycle.size()) + " waits";
    return text;
  }

  /// Leaves all that depends on `victim` to a later search.
  Vertex* put_off(Vertex& victim) {
    std::vector<Vertex*> reached{&victim};
    victim.visit = ++walks_;
    for (std::size_t index = 0; index < reached.size(); ++index) {
      for (const std::size_t dependant : reached[index]->dependants) {
        Vertex& next = vertices_[dependant];
        if (next.stuck && std::exchange(next.visit, walks_) != walks_) reached.push_back(&next);
      }
    }
    for (Vertex* vertex : reached) vertex->excess = 1;  // So that freeing the victim frees them all.
    return &victim;
  }

  // One error may end many cycles, by cancelling the victim's siblings. So those are searched again when the
  // victim has gone on.
  Vertex* fail(const Cycle& cycle) {
    Vertex& victim = *cycle.front();
    WaitNode& node = *victim.node;
    const std::vector<Vertex*> stuck = stuck_under(victim);
    if (node.logged || may_expire(cycle, stuck)) return &victim;
    if (!confirmed(stuck)) return put_off(victim);
    if (victim.parties.remedy == Remedy::none) {
      node.logged = true;
      graph_.warn(describe(cycle));
      return &victim;
    }
    if (node.loop != nullptr && (local.loop == nullptr || node.loop != &local.loop->waits())) {
      graph_.request(*node.loop);
      return put_off(victim);
    }
    expect_again(cycle);
    WaitGraph::give_up(node, describe(cycle), victim.edges[victim.next_edge].party);
    return put_off(victim);
  }

  WaitGraph& graph_;
  std::vector<Vertex> vertices_;
  std::vector<Vertex*> freed_;
  std::size_t walks_ = 0;
};

}  // namespace

void WaitGraph::search(const Nodes& roots) { Search(*this, roots).run(); }

}  // namespace weft::detail
