// The lists of a runtime's actors, for its shutdown and for inspection.
#pragma once

#include <cstddef>
#include <mutex>

#include <weft/actor/detail/cell.hpp>

#include "actor/cold_state.hpp"

namespace weft::actor_detail {

/// The actors that were spawned on one loop.
struct ActorList {
  alignas(cache_line) ext::Loop* loop = nullptr;  ///< Constant, and read by every loop.
  const void* runtime = detail::local.runtime;    ///< The same.
  bool alone = false;                             ///< Constant: the runtime has no other loop.

  alignas(cache_line) ext::BiasedLock lock;
  ext::List<ActorCell, ActorList> cells;  ///< Under `lock`. The oldest is first.
  ActorCell* next_to_describe = nullptr;  ///< Under `lock`.
  std::size_t parked_senders = 0;         ///< Its loop only.

  std::mutex describing;
};

ActorList& find_local_list();

/// The calling loop's list.
inline ActorList& local_list() {
  void* const known = detail::local.layer_state;
  return known != nullptr ? *static_cast<ActorList*>(known) : find_local_list();
}

/// Whether the caller is a loop that may run an actor that has not ended.
inline bool may_run_here(const ActorCell& cell) noexcept {
  if (const ext::Loop* const pinned = pinned_loop(cell)) return pinned == ext::current_loop();
  return cell.list->runtime == detail::local.runtime;
}

void add_to_list(ActorList& list, ActorCell& cell) noexcept;
void remove_from_list(ActorCell& cell) noexcept;

}  // namespace weft::actor_detail
