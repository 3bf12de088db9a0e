#include "loop/loop_waits.hpp"

#include <utility>

#include "loop/loop.hpp"
#include "loop/scheduler.hpp"
#include "waits/graph.hpp"

namespace weft::detail {

struct LoopWaits::Blockers : std::unordered_set<const ext::Work*> {};

LoopWaits::LoopWaits(ext::Loop& loop) noexcept
    : tick_([](ext::Alarm&) noexcept { local.loop->waits().review(false); }),
      long_wait_alarm_([](ext::Alarm&) noexcept { local.loop->waits().find_blockers(); }),
      review_request_([](ext::Runnable&) noexcept {
        local.loop->waits().review_queued_ = false;
        local.loop->waits().review(true);
      }),
      loop_(loop),
      request_([](ext::Runnable&) noexcept { local.loop->waits().serve_request(); }) {
  tick_.set_referenced(false);
  long_wait_alarm_.set_referenced(false);
}

LoopWaits::~LoopWaits() = default;

void LoopWaits::disarm() noexcept {
  tick_.disarm();
  long_wait_alarm_.disarm();
}

void LoopWaits::plan() noexcept {
  eager_mode_.planned = true;
  if (eager_mode_.eager()) return review_now();
  if (!tick_.armed()) tick_.arm(now() + WaitGraph::tick);
}

void LoopWaits::plan_spaced_search() noexcept {
  if (!large_graph_) return plan_full_search();
  search_put_off_ = true;
  if (!tick_.armed()) tick_.arm(now() + WaitGraph::tick);
}

void LoopWaits::review_now() noexcept {
  if (!std::exchange(review_queued_, true)) loop_.make_ready(review_request_);
}

void LoopWaits::review(bool all) noexcept {
  eager_mode_.planned = false;
  if (all) aged_.append(fresh_);
  if ((!all || loop_.scheduler().wants_quiet()) && std::exchange(search_put_off_, false)) full_search_ = true;
  if (const bool full = std::exchange(full_search_, false); full || !aged_.empty()) {
    WaitGraph graph;
    WaitGraph::Nodes published;
    while (ext::KnownWait* wait = aged_.pop_front()) {
      WaitNode& node = *published.emplace_back(&graph.publish(*wait, this, &eager_mode_));
      if (node.may_log_blocker && !long_wait_alarm_.armed())
        long_wait_alarm_.arm(now() + WaitGraph::long_wait);
    }
    constexpr std::size_t large = 1000;
    if (full) published = graph.nodes();
    if (full) large_graph_ = published.size() >= large;
    graph.search(published);
  }
  aged_.append(fresh_);
  if (!aged_.empty()) plan();
}

void LoopWaits::request(std::uint64_t time) noexcept {
  if (std::exchange(requested_, true)) return;
  requested_at_ = time;
  ext::post(loop_, request_);
}

void LoopWaits::log_long_wait(const ext::Work& work) {
  if (!blockers_) blockers_ = std::make_unique<Blockers>();
  blockers_->insert(&work);
  request(requested_at_);
}

void LoopWaits::serve_request() noexcept {
  WaitGraph graph;
  requested_ = false;
  graph.confirm(*this, requested_at_);
  graph.search(graph.nodes());
  if (const std::unique_ptr<Blockers> blocker = std::move(blockers_)) graph.log_long_waits(loop_, *blocker);
}

void LoopWaits::find_blockers() noexcept {
  const WaitGraph graph;
  bool again = false;
  for (WaitNode* node : graph.nodes())
    again = (node->loop == this && WaitGraph::find_blocker(*node)) || again;
  if (again) long_wait_alarm_.arm(now() + WaitGraph::long_wait);
}

}  // namespace weft::detail
