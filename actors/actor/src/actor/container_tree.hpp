// The containers that the search for references has read: which lies in which, and which several actors
// share.
//
// Each is read once, for the first actor that reaches it. A later one only becomes its holder.
#pragma once

#include <cstddef>
#include <cstdint>
#include <unordered_map>
#include <vector>

#include "actor/references.hpp"

namespace weft::actor_detail {

class ContainerTree {
 public:
  enum class Claim : std::uint8_t {
    granted,
    being_read,  ///< The block belongs to the open container, or to one around it.
    shared,      ///< It belongs to an earlier one that has references, and the open one now holds that.
  };

  /// Begins a container: inside the one that is open, or else for a member of the actor.
  void open(std::size_t actor);
  /// Forgets it unless it has references. All its claims must then have been released.
  void close(bool has_references);

  // For the open container.
  Claim claim(std::uintptr_t block);
  void release(std::uintptr_t block) { container_of_.erase(block); }
  void hold(std::size_t actor);

  void add_references(ReferenceGraph& graph, std::size_t actors);

 private:
  static constexpr std::size_t none = SIZE_MAX;

  struct Container {
    std::size_t actor = 0;
    std::size_t outer = none;  ///< It comes earlier in `containers_`.
    std::vector<std::size_t> held{};
    std::vector<std::size_t> holders{};  ///< The other containers that lead to it.
    bool is_open = true;
    bool is_used = false;
    bool is_shared = false;
  };

  /// Each container's index in the graph. One that is not shared counts as a part of what it lies in.
  using Indexes = std::vector<std::size_t>;

  static std::size_t outer_index(const Container& container, const Indexes& indexes) {
    return container.outer != none ? indexes[container.outer] : container.actor;
  }
  [[nodiscard]] Indexes number(std::size_t actors) const;
  /// Marks the containers that have a holder with another index. Returns whether there were any.
  bool mark_shared(const Indexes& indexes);

  std::vector<Container> containers_;
  std::size_t open_ = none;
  std::unordered_map<std::uintptr_t, std::size_t> container_of_;  ///< By block.
};

}  // namespace weft::actor_detail
