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

void KnownWait::begin() noexcept {
  waiter_ = nullptr;
  run_context_ = nullptr;
  detail::LoopWaits& waits = local.loop->waits();
  waits.add(*this);
  if (!waits.planned()) waits.plan();
}

const Work* KnownWait::park_shielded(Waiter& waiter) noexcept {
  if (local.loop == nullptr) {
    const CancelScope shield(CancelScope::Kind::shield);
    if (!suspend(waiter)) waiter.park_shielded();
    leave();
    return nullptr;
  }
  begin();
  waiter_ = &waiter;
  run_context_ = local.run_context;
  waiter.park_shielded();
  const Work* const abandoned = node_ != nullptr ? node_->abandoned : nullptr;
  leave();
  return abandoned;
}

// No wait can name a thread that weft did not start as its party, so only such a thread's waits for room are
// published.
[[gnu::noinline]] bool KnownWait::block_thread() noexcept {
  const detail::JobSlot* const slot = detail::JobWork::current_slot();
  const bool is_job =
      run_context_ != nullptr && dynamic_cast<detail::JobWork*>(&run_context_->work()) != nullptr;
  if (!is_job && !is_backpressure()) return waiter_->suspend();
  detail::EagerMode* const eager_mode = slot != nullptr ? &slot->pool.eager_mode() : nullptr;
  const auto lasts_until = [this](TimePoint deadline) {
    return !waiter_->block_thread(deadline) && waiter_->reason_ == Waiter::Reason::expired;
  };
  if ((eager_mode != nullptr && eager_mode->eager()) || lasts_until(now() + WaitGraph::tick)) {
    bool may_log_blocker = is_backpressure();
    {
      WaitGraph graph;
      graph.search({&graph.publish(*this, nullptr, eager_mode)});
    }
    while (lasts_until(may_log_blocker ? now() + WaitGraph::long_wait : never)) {
      const WaitGraph graph;
      if (!node_->diagnosis.empty()) break;
      may_log_blocker = WaitGraph::find_blocker(*node_);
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
  node_->blocker = &receiver;
  loop.waits().log_long_wait(receiver);
}

// The diagnosis is written once, before the wait is interrupted.
void KnownWait::throw_deadlock() const {
  assert(node_ != nullptr && !node_->diagnosis.empty());
  throw Deadlock(node_->diagnosis);
}

}  // namespace weft::ext
