#include <weft/ext/known_wait.hpp>

#include <cassert>
#include <memory>

#include <weft/cancel.hpp>
#include <weft/errors.hpp>

#include "loop/loop.hpp"
#include "offload/worker_pool.hpp"
#include "waits/graph.hpp"

namespace weft::ext {

using detail::local;
using detail::WaitGraph;

bool KnownWait::suspend(Waiter& waiter) noexcept {
  waiter_ = &waiter;
  run_context_ = local.run_context;
  if (local.loop == nullptr) [[unlikely]]
    return block_thread();
  detail::LoopWaits& waits = local.loop->waits();
  waits.add(*this);
  return waits.planned() ? waiter.suspend() : plan_and_suspend();
}

[[gnu::noinline]] bool KnownWait::plan_and_suspend() noexcept {
  local.loop->waits().plan();
  return waiter_->suspend();
}

const Work* KnownWait::park_shielded(Waiter& waiter) noexcept {
  if (local.loop == nullptr) {
    const CancelScope shield(CancelScope::Kind::shield);
    if (!suspend(waiter)) waiter.park_shielded();
    leave();
    return nullptr;
  }
  waiter_ = &waiter;
  run_context_ = local.run_context;
  detail::LoopWaits& waits = local.loop->waits();
  waits.add(*this);
  if (!waits.planned()) waits.plan();
  waiter.park_shielded();
  const Work* const abandoned = node_ != nullptr ? node_->abandoned : nullptr;
  leave();
  return abandoned;
}

// Nobody can know that they wait for a thread that weft did not start, so only its sends are published.
[[gnu::noinline]] bool KnownWait::block_thread() noexcept {
  const detail::PoolPlace* const place = detail::JobWork::current_place();
  if (place == nullptr && !is_send()) return waiter_->suspend();
  detail::Eagerness* const eagerness = place != nullptr ? &place->pool.eagerness() : nullptr;
  const auto lasts_until = [this](TimePoint deadline) {
    return !waiter_->block_thread(deadline) && waiter_->reason_ == Waiter::Reason::expired;
  };
  if ((eagerness != nullptr && eagerness->eager()) || lasts_until(now() + WaitGraph::tick)) {
    bool unexplained = is_send();
    {
      WaitGraph graph;
      graph.search({&graph.publish(*this, nullptr, eagerness)});
    }
    while (lasts_until(unexplained ? now() + WaitGraph::long_wait : never)) {
      const WaitGraph graph;
      if (!node_->verdict.empty()) break;
      unexplained = WaitGraph::explain(*node_);
    }
  }
  return waiter_->is_woken();
}

void KnownWait::unpublish() noexcept {
  const std::unique_ptr<detail::WaitNode> node(node_);
  if (!node) return;
  WaitGraph().remove(*node);
  node_ = nullptr;
  if (node->search_after) local.loop != nullptr ? local.loop->waits().plan_full_search() : parties_changed();
}

void KnownWait::parties_changed() noexcept {
  if (local.loop != nullptr) return local.loop->waits().plan_spaced_search();
  WaitGraph graph;
  graph.search(graph.nodes());
}

void KnownWait::log_long_wait(const Work& receiver, Loop& loop) noexcept {
  node_->blamed = &receiver;
  loop.waits().log_long_wait(receiver);
}

// The verdict is written once, before the wait is interrupted.
void KnownWait::throw_deadlock() const {
  assert(node_ != nullptr && !node_->verdict.empty());
  throw Deadlock(node_->verdict);
}

}  // namespace weft::ext
