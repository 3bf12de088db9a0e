#include "actor/stop_order.hpp"

#include <algorithm>
#include <boost/graph/compressed_sparse_row_graph.hpp>
#include <boost/graph/strong_components.hpp>
#include <boost/range/iterator_range.hpp>
#include <cassert>
#include <map>
#include <numeric>
#include <tuple>

#include "actor/references.hpp"

namespace weft::actor_detail {

namespace {

/// Planning yields, and an actor's status may change meanwhile. So it is read once.
std::vector<bool> find_stuck(std::span<const AnyActor> actors) {
  std::vector<bool> is_stuck;
  is_stuck.reserve(actors.size());
  for (const AnyActor& actor : actors) {
    const ActorCell::Status status = actor.cell().status;
    is_stuck.push_back(status == ActorCell::Status::suspended || status == ActorCell::Status::held);
  }
  return is_stuck;
}

StopStep just_before(StopStep step) noexcept { return {step.rank, step.depth + 1}; }

/// Each actor's step if it referred to no other.
std::vector<StopStep> rank_by_class(std::span<const AnyActor> oldest_first,
                                    const std::vector<bool>& is_stuck) {
  std::vector<StopStep> steps;
  steps.reserve(oldest_first.size());
  std::map<const ActorClass*, std::uint32_t> classes;
  std::uint32_t section = 0;
  for (const AnyActor& actor : oldest_first) {
    const auto index = static_cast<std::uint32_t>(steps.size());
    if (is_stuck[index]) {
      steps.push_back({.rank = {.section = index}});
      section = index + 1;
      classes.clear();
    } else {
      const ActorClass& type = actor.cell().actor_class();
      const std::uint32_t order = classes.try_emplace(&type, classes.size()).first->second;
      steps.push_back({.rank = {section, type.on_stop != nullptr, order}});
    }
  }
  return steps;
}

using Graph = boost::compressed_sparse_row_graph<>;

Graph graph_of(const std::vector<Reference>& references, std::size_t actors) {
  return {boost::edges_are_unsorted_multi_pass, references.begin(), references.end(), actors};
}

/// Each actor's component: a cycle, or that actor alone. Its number is above those of all components that it
/// refers to.
std::vector<std::size_t> components_of(const Graph& graph) {
  std::vector<std::size_t> component(boost::num_vertices(graph));
  boost::strong_components(
      graph, boost::make_iterator_property_map(component.begin(), boost::get(boost::vertex_index, graph)));
  return component;
}

/// Returns the components that all the references would make.
std::vector<std::size_t> add_unless_in_cycle(std::vector<Reference>& binding,
                                             const std::vector<Reference>& weaker, std::size_t actors) {
  std::vector<Reference> all = binding;
  all.insert(all.end(), weaker.begin(), weaker.end());
  std::vector<std::size_t> component = components_of(graph_of(all, actors));
  for (const auto& [holder, held] : weaker) {
    if (component[holder] != component[held]) binding.emplace_back(holder, held);
  }
  return component;
}

/// The references by which the holder must stop first. `steps` is from `rank_by_class`, and gains the last
/// step for each shared container and for a copy of it.
Graph binding_references(std::span<const AnyActor> oldest_first, const std::vector<bool>& is_stuck,
                         std::vector<StopStep>& steps) {
  ReferenceGraph found = find_references(oldest_first);
  steps.resize(steps.size() + 2 * found.shared_containers);
  const auto is_stuck_behind = [&](const Reference& reference) {
    assert(reference.first < oldest_first.size());
    return reference.first < reference.second && is_stuck[reference.first];
  };
  std::erase_if(found.indirect, is_stuck_behind);
  std::erase_if(found.shared, is_stuck_behind);
  std::erase_if(found.direct, [&](const Reference& reference) {
    const auto [holder, held] = reference;
    if (holder >= oldest_first.size()) return false;
    return is_stuck_behind(reference) ||
           (holder < held && !found.may_send[holder] && steps[held].rank.has_on_stop);
  });
  std::vector<Reference>& binding = found.direct;
  if (!found.indirect.empty()) add_unless_in_cycle(binding, found.indirect, steps.size());
  if (found.shared.empty()) return graph_of(binding, steps.size());

  // A holder that is in a cycle with a shared container refers to a copy of it, which lacks the actors in
  // that cycle.
  const std::vector<std::size_t> component = add_unless_in_cycle(binding, found.shared, steps.size());
  const auto copy_of = [&](std::size_t shared) { return shared + found.shared_containers; };
  for (std::size_t each = 0, end = binding.size(); each < end; ++each) {
    const auto [holder, held] = binding[each];
    if (holder < oldest_first.size()) continue;
    if (component[holder] != component[held]) {
      binding.emplace_back(copy_of(holder), held);
    } else if (held >= oldest_first.size()) {
      binding.emplace_back(copy_of(holder), copy_of(held));
    }
  }
  for (const auto& [holder, shared] : found.shared) {
    if (component[holder] == component[shared]) binding.emplace_back(holder, copy_of(shared));
  }
  return graph_of(binding, steps.size());
}

}  // namespace

std::vector<StopStep> plan_stops(std::span<const AnyActor> oldest_first) {
  const std::vector<bool> is_stuck = find_stuck(oldest_first);
  std::vector<StopStep> steps = rank_by_class(oldest_first, is_stuck);
  const Graph graph = binding_references(oldest_first, is_stuck, steps);
  const std::vector<std::size_t> component = components_of(graph);

  std::vector<std::size_t> order(steps.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {},
                    [&](std::size_t actor) { return std::tuple(component[actor], steps[actor], actor); });

  const auto held_by = [&](std::size_t actor) {
    return boost::make_iterator_range(boost::adjacent_vertices(actor, graph));
  };
  // The least step that is left to a component's holders.
  std::vector<StopStep> before(steps.size());
  std::vector<bool> is_planned(steps.size());
  for (auto first = order.begin(); first != order.end();) {
    const std::size_t own = component[*first];
    const std::span members(
        first, std::find_if(first, order.end(), [&](std::size_t actor) { return component[actor] != own; }));
    StopStep least;
    for (const std::size_t actor : members) {
      for (const std::size_t held : held_by(actor)) least = std::max(least, before[component[held]]);
    }
    // Of two members, the later stops first if either refers to the other.
    for (const std::size_t actor : members) {
      StopStep& step = steps[actor];
      step = std::max(step, least);
      for (const std::size_t held : held_by(actor)) {
        if (is_planned[held]) step = std::max(step, just_before(steps[held]));
      }
      for (const std::size_t held : held_by(actor)) {
        if (!is_planned[held] && held != actor) steps[held] = std::max(steps[held], just_before(step));
      }
      is_planned[actor] = true;
      before[own] = std::max(before[own], just_before(step));
    }
    first += std::ssize(members);
  }
  steps.resize(oldest_first.size());
  return steps;
}

}  // namespace weft::actor_detail
