#include "actor/stop_order.hpp"

#include <algorithm>
#include <boost/graph/compressed_sparse_row_graph.hpp>
#include <boost/graph/strong_components.hpp>
#include <boost/range/iterator_range.hpp>
#include <map>
#include <numeric>
#include <tuple>

#include "actor/references.hpp"

namespace weft::actor_detail {

namespace {

bool is_stuck(const AnyActor& actor) noexcept {
  const ActorCell::Status status = actor.cell().status;
  return status == ActorCell::Status::suspended || status == ActorCell::Status::held;
}

/// Each actor's step if it referred to no other.
std::vector<StopStep> rank_by_class(std::span<const AnyActor> oldest_first) {
  std::vector<StopStep> steps;
  steps.reserve(oldest_first.size());
  std::map<const ActorClass*, std::uint32_t> classes;
  std::uint32_t section = 0;
  for (const AnyActor& actor : oldest_first) {
    if (is_stuck(actor)) {
      const auto index = static_cast<std::uint32_t>(steps.size());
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

/// The references by which the holder must stop first. `steps` is from `rank_by_class`.
std::vector<Reference> binding_references(std::span<const AnyActor> oldest_first,
                                          const std::vector<StopStep>& steps) {
  std::vector<Reference> references = find_references(oldest_first);
  // Those that have an `on_stop`, or may be sent a message by one.
  std::vector<bool> may_send(steps.size());
  std::vector<std::size_t> to_visit;
  for (std::size_t actor = 0; actor < steps.size(); ++actor) {
    if (steps[actor].rank.has_on_stop) to_visit.push_back(actor);
  }
  while (!to_visit.empty()) {
    const std::size_t actor = to_visit.back();
    to_visit.pop_back();
    if (may_send[actor]) continue;
    may_send[actor] = true;
    for (const Reference& reference : std::ranges::equal_range(references, actor, {}, &Reference::first))
      to_visit.push_back(reference.second);
  }
  std::erase_if(references, [&](const Reference& reference) {
    const auto [holder, held] = reference;
    return holder < held &&
           (is_stuck(oldest_first[holder]) || (!may_send[holder] && steps[held].rank.has_on_stop));
  });
  return references;
}

}  // namespace

std::vector<StopStep> plan_stops(std::span<const AnyActor> oldest_first) {
  std::vector<StopStep> steps = rank_by_class(oldest_first);
  const std::vector<Reference> references = binding_references(oldest_first, steps);
  const boost::compressed_sparse_row_graph<> graph(boost::edges_are_sorted, references.begin(),
                                                   references.end(), steps.size());
  // A component is a cycle, or one actor. Its number is above those of all components that it refers to.
  std::vector<std::size_t> component(steps.size());
  const std::size_t components = boost::strong_components(
      graph, boost::make_iterator_property_map(component.begin(), boost::get(boost::vertex_index, graph)));

  std::vector<std::size_t> order(steps.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {},
                    [&](std::size_t actor) { return std::tuple(component[actor], steps[actor], actor); });

  // The least step that is left to a component's next actor, and so to the component's holders.
  std::vector<StopStep> next(components);
  for (auto first = order.begin(); first != order.end();) {
    const std::size_t own = component[*first];
    const auto last =
        std::find_if(first, order.end(), [&](std::size_t actor) { return component[actor] != own; });
    for (const std::size_t actor : std::span(first, last)) {
      for (const std::size_t held : boost::make_iterator_range(boost::adjacent_vertices(actor, graph)))
        next[own] = std::max(next[own], next[component[held]]);
    }
    for (; first != last; ++first) {
      next[own] = steps[*first] = std::max(steps[*first], next[own]);
      ++next[own].depth;
    }
  }
  return steps;
}

}  // namespace weft::actor_detail
