#include "actor/container_tree.hpp"

#include <algorithm>
#include <cassert>

namespace weft::actor_detail {

void ContainerTree::open(std::size_t actor) {
  containers_.push_back({.actor = actor, .outer = open_});
  open_ = containers_.size() - 1;
}

void ContainerTree::close(bool has_references) {
  Container& closed = containers_[open_];
  const bool is_kept = has_references && closed.is_used;
  assert(is_kept || open_ == containers_.size() - 1);
  closed.is_open = false;
  open_ = closed.outer;
  if (!is_kept) return containers_.pop_back();
  if (open_ != none) containers_[open_].is_used = true;
}

ContainerTree::Claim ContainerTree::claim(std::uintptr_t block) {
  containers_[open_].is_used = true;
  const auto [known, is_new] = container_of_.emplace(block, open_);
  if (is_new) return Claim::granted;
  Container& met = containers_[known->second];
  if (met.is_open) return Claim::being_read;
  if (met.holders.empty() || met.holders.back() != open_) met.holders.push_back(open_);
  return Claim::shared;
}

void ContainerTree::hold(std::size_t actor) {
  containers_[open_].is_used = true;
  containers_[open_].held.push_back(actor);
}

ContainerTree::Indexes ContainerTree::number(std::size_t actors) const {
  Indexes indexes;
  indexes.reserve(containers_.size());
  std::size_t next_shared = actors;
  for (const Container& container : containers_)
    indexes.push_back(container.is_shared ? next_shared++ : outer_index(container, indexes));
  return indexes;
}

bool ContainerTree::mark_shared(const Indexes& indexes) {
  bool has_marked = false;
  for (std::size_t each = 0; each < containers_.size(); ++each) {
    Container& container = containers_[each];
    const auto lies_elsewhere = [&](std::size_t holder) { return indexes[holder] != indexes[each]; };
    if (!container.is_shared && std::ranges::any_of(container.holders, lies_elsewhere))
      container.is_shared = has_marked = true;
  }
  return has_marked;
}

void ContainerTree::add_references(ReferenceGraph& graph, std::size_t actors) {
  // What one actor reaches both through a shared container and otherwise is shared too, a round later.
  Indexes indexes = number(actors);
  for (int round = 0; round <= nested_containers && mark_shared(indexes); ++round) indexes = number(actors);

  const auto add = [&](std::size_t holder, std::size_t held) {
    (holder >= actors ? graph.direct
     : held >= actors ? graph.shared
                      : graph.indirect)
        .emplace_back(holder, held);
  };
  for (std::size_t each = 0; each < containers_.size(); ++each) {
    const Container& container = containers_[each];
    for (const std::size_t held : container.held) add(indexes[each], held);
    if (!container.is_shared) continue;
    ++graph.shared_containers;
    add(outer_index(container, indexes), indexes[each]);
    for (const std::size_t holder : container.holders) add(indexes[holder], indexes[each]);
  }
}

}  // namespace weft::actor_detail
