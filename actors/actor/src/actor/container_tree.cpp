#include "actor/container_tree.hpp"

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
  met.is_shared = met.is_shared || met.actor != containers_[open_].actor;
  return Claim::shared;
}

void ContainerTree::hold(std::size_t actor) {
  containers_[open_].is_used = true;
  containers_[open_].held.push_back(actor);
}

void ContainerTree::add_references(ReferenceGraph& graph, std::size_t actors) const {
  const auto add = [&](std::size_t holder, std::size_t held) {
    (holder >= actors ? graph.direct
     : held >= actors ? graph.shared
                      : graph.indirect)
        .emplace_back(holder, held);
  };
  // A container that is not shared counts as a part of what it lies in.
  std::vector<std::size_t> indexes;
  indexes.reserve(containers_.size());
  for (const Container& container : containers_) {
    const std::size_t outer = container.outer != none ? indexes[container.outer] : container.actor;
    indexes.push_back(container.is_shared ? actors + graph.shared_containers++ : outer);
    if (container.is_shared) add(outer, indexes.back());
    for (const std::size_t held : container.held) add(indexes.back(), held);
  }
  for (std::size_t each = 0; each < containers_.size(); ++each) {
    if (!containers_[each].is_shared) continue;
    for (const std::size_t holder : containers_[each].holders) add(indexes[holder], indexes[each]);
  }
}

}  // namespace weft::actor_detail
