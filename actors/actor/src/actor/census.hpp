// The list of a runtime's actors, by which it stops them at its end.
#pragma once

#include <cstddef>
#include <mutex>

#include <weft/actor/detail/cell.hpp>

#include "actor/extra.hpp"

namespace weft::actor_detail {

/// The actors that were spawned on one loop.
struct Shard {
  alignas(cache_line) ext::Loop* loop = nullptr;  ///< Constant, and read by every loop.
  const void* runtime = detail::local.runtime;    ///< The same.
  bool alone = false;                             ///< Constant: the runtime has no other loop.

  alignas(cache_line) ext::BiasedLock lock;
  ext::List<Cell, Shard> cells;    ///< Under `lock`. The oldest is first.
  Cell* unsurveyed = nullptr;      ///< Under `lock`. The next that `survey` will look at.
  std::size_t parked_senders = 0;  ///< Its loop only.

  std::mutex surveyors_turn;
};

Shard& find_local_shard();

/// That of the calling loop.
inline Shard& local_shard() {
  void* const known = detail::local.layer_state;
  return known != nullptr ? *static_cast<Shard*>(known) : find_local_shard();
}

/// Whether the caller is a loop that may run an actor that has not ended.
inline bool may_run_here(const Cell& cell) noexcept {
  if (const ext::Loop* const pinned = pinned_loop(cell)) return pinned == ext::current_loop();
  return cell.shard->runtime == detail::local.runtime;
}

void enrol(Shard& shard, Cell& cell) noexcept;
void strike_off(Cell& cell) noexcept;

}  // namespace weft::actor_detail
