#include "supervision/tree.hpp"

#include <algorithm>
#include <ranges>

#include <weft/cancel.hpp>
#include <weft/detail/backoff.hpp>
#include <weft/errors.hpp>
#include <weft/task.hpp>

#include "actor/activation.hpp"
#include "supervision/requests.hpp"

namespace weft::actor_detail {

namespace {

bool lies_under(const Path& path, const Path& node) {
  return path.size() >= node.size() && std::equal(node.begin(), node.end(), path.begin());
}

/// A child that fails meanwhile is about to be reported, and the restart that follows takes this one over.
void await_request(Future<bool> (*request)(ActorCell&), const AnyActor& child, Delay patience) {
  checkpoint();
  if (this_task::cancelled()) throw Cancelled();
  try {
    if (!with_timeout(patience, [&] { return request(child.cell()).get(); })) sleep_until(never);
  } catch (const BrokenPromise&) {  // NOLINT(bugprone-empty-catch): there is nothing to wait for
  } catch (const TimedOut&) {
    // It may be waiting for a sibling that is down.
    const char* const step = request == request_stop ? "stop" : "start";
    report_error(title(child.cell()), std::make_exception_ptr(std::runtime_error(
                                          std::string("it did not ") + step +
                                          " within its supervisor's patience, so the restart goes on")));
    cancel_on_stop(child.cell());
  }
}

bool is_temporary(const ActorCell& child) noexcept {
  return child.cold.load(std::memory_order_acquire)->options.restart == Restart::temporary;
}

AnyActor reference_to(const WeakCell& cell) { return AnyActor(ext::Ref<ActorCell>::share(cell.get())); }

}  // namespace

void SupervisorTree::handle(Adopt adopt) {
  ActorCell& cell = adopt.child.cell();
  // It may have been spawned in a race with the end of its supervisor.
  for (const Group* group = adopt.group.get(); group != nullptr; group = group->parent.get()) {
    if (group->closing)
      group->closing->reason == ExitReason::stopped ? stop_finally(adopt.child) : kill_finally(adopt.child);
  }
  ++adoptions_;
  watch(this, adopt.child);
  by_cell_[&cell] =
      children_.emplace(std::move(adopt.path), Child{adopt.group, WeakCell(&cell), adopt.child, {}}).first;
  set_kept(cell, true);
}

void SupervisorTree::handle(const Failed& failed) {
  const Children::iterator child = by_cell_.at(&failed.child.cell());
  const std::shared_ptr<Group> own_group = child->second.group;
  try {
    const auto& hook = own_group->options.on_failure;
    hook ? hook(failed.child, failed.error) : report_error(title(failed.child.cell()), failed.error);
  } catch (const std::exception&) {
    report_error("on_failure of " + own_group->title(), std::current_exception());
  }

  if (is_temporary(failed.child.cell())) return fail_finally(failed.child.cell(), failed.error);
  if (root_->closing && root_->closing->reason == ExitReason::failed) return;
  const Path* node = &child->first;
  RestartHistory* of_node = &child->second.failures;
  for (Group* group = own_group.get(); group != nullptr; group = group->parent.get()) {
    const SupervisorOptions& options = group->options;
    const std::size_t failures = of_node->add(options.within);
    if (std::max(failures, group->restarts.add(options.within)) <= options.max_restarts) {
      return restart(child->second,
                     {.first = options.strategy == Strategy::one_for_all ? group->path : *node,
                      .last = options.strategy == Strategy::one_for_one ? *node : group->path,
                      .pause = weft::detail::backoff_pause(options.backoff, options.max_backoff,
                                                           failures > 0 ? failures - 1 : 0),
                      .patience = options.patience,
                      .adoptions = adoptions_});
    }
    forget_restarts(*group);
    node = &group->path;
    of_node = &group->failures;
  }
  const auto error = std::make_exception_ptr(TooManyRestarts(
      root_->title() + " has passed its max_restarts of " + std::to_string(root_->options.max_restarts) +
      "; the last failure: " + describe(failed.error)));
  root_->close();
  root_->closing = {ExitReason::failed, error};
  for (const AnyActor& other : newest_first(*root_))
    other == failed.child ? fail_finally(other.cell(), error) : kill_finally(other);
}

/// A supervisor that has failed begins afresh, with all under it.
void SupervisorTree::forget_restarts(Group& group) {
  group.restarts.clear();
  for (const auto& child : between(group.path, group.path)) {
    child->second.failures.clear();
    for (Group* inner = child->second.group.get(); inner != &group; inner = inner->parent.get()) {
      inner->restarts.clear();
      inner->failures.clear();
    }
  }
}

bool SupervisorTree::RestartPlan::covers(const RestartRequest& later) const {
  return left_to_stop > 0 && request.last == later.last && request.first <= later.first &&
         request.pause.length() >= later.pause.length() && request.adoptions == later.adoptions;
}

void SupervisorTree::restart(const Child& failed, RestartRequest request) {
  std::shared_ptr<RestartPlan> plan = failed.restart.lock();
  if (plan && plan->covers(request)) {
    plan->task.cancel();  // It may be waiting for this report.
  } else {
    plan = plan_restart(std::move(request));
  }
  plan->task = spawn({.await_stack = true}, [this, plan] { carry_out(*plan); }).detach();
}

std::shared_ptr<SupervisorTree::RestartPlan> SupervisorTree::plan_restart(RestartRequest request) {
  auto plan = std::make_shared<RestartPlan>(RestartPlan{std::move(request)});
  const Delay pause = plan->request.pause;
  for (const auto& child : between(plan->request.first, plan->request.last)) {
    if (is_temporary(*child->second.cell.get())) {
      kill_finally(reference_to(child->second.cell));
      continue;
    }
    child->second.failures.stop_clock(pause);
    for (Group* above = child->second.group.get(); above != nullptr; above = above->parent.get())
      above->failures.stop_clock(pause);
    if (const std::shared_ptr<RestartPlan> earlier = child->second.restart.lock()) {
      earlier->task.cancel();
      plan->children.merge(earlier->children);
    }
    plan->children.try_emplace(child->first, reference_to(child->second.cell));
  }
  plan->in_order.assign(plan->children.begin(), plan->children.end());
  plan->left_to_stop = plan->in_order.size();
  for (const auto& [path, actor] : plan->in_order) {
    if (const auto child = children_.find(path); child != children_.end()) child->second.restart = plan;
  }
  return plan;
}

void SupervisorTree::carry_out(RestartPlan& plan) {
  for (; plan.left_to_stop > 0; --plan.left_to_stop) {
    await_request(request_stop, plan.in_order[plan.left_to_stop - 1].second, plan.request.patience);
    if (this_task::cancelled()) return;
  }
  sleep_for(plan.request.pause);
  for (const auto& [path, actor] : plan.in_order) {
    await_request(request_restart, actor, plan.request.patience);
    if (this_task::cancelled()) return;
    plan.children.erase(path);
    if (const auto child = children_.find(path); child != children_.end()) child->second.restart = {};
  }
}

void SupervisorTree::handle(const Close& close) {
  if (close.group->closing && close.group->closing->reason >= close.exit.reason) return;
  close.group->closing = close.exit;
  std::vector<AnyActor> children = newest_first(*close.group);
  if (close.exit.reason == ExitReason::stopped) {
    spawn({.await_stack = true}, [children = std::move(children)] {
      for (const AnyActor& child : children) {
        stop_finally(child);
        child.join();
      }
    }).detach();
  } else {
    for (const AnyActor& child : children) kill_finally(child);
  }
  announce_end(*close.group);
}

std::vector<AnyActor> SupervisorTree::handle(const Remaining& remaining) {
  return newest_first(*remaining.group);
}

void SupervisorTree::handle(LastHandleGone /*signal*/) {
  for (auto& [path, child] : children_) {
    set_kept(*child.cell.get(), false);
    child.kept = {};
  }
}

void SupervisorTree::handle(const Down& down) {
  const Children::iterator child = by_cell_.extract(&down.actor.cell()).mapped();
  // Its restart must not sit out a long pause for nobody.
  if (const std::shared_ptr<RestartPlan> plan = child->second.restart.lock()) {
    plan->children.erase(child->first);
    if (plan->children.empty()) plan->task.cancel();
  }
  const std::shared_ptr<Group> own_group = std::move(child->second.group);
  children_.erase(child);
  for (const Group* group = own_group.get(); group != nullptr; group = group->parent.get())
    announce_end(*group);
}

SupervisorTree::~SupervisorTree() {
  root_->close();
  for (const AnyActor& child : newest_first(*root_)) kill_finally(child);
  root_->ended.set_value(Exit{});
}

std::vector<SupervisorTree::Children::iterator> SupervisorTree::between(const Path& first, const Path& last) {
  std::vector<Children::iterator> found;
  for (auto at = children_.lower_bound(first); at != children_.end() && lies_under(at->first, last); ++at) {
    found.push_back(at);
  }
  return found;
}

std::vector<AnyActor> SupervisorTree::newest_first(const Group& group) {
  std::vector<AnyActor> children;
  for (const auto& child : between(group.path, group.path))
    children.push_back(reference_to(child->second.cell));
  std::ranges::reverse(children);
  return children;
}

void SupervisorTree::announce_end(const Group& group) {
  if (!group.closing) return;
  const auto first = children_.lower_bound(group.path);
  if (first == children_.end() || !lies_under(first->first, group.path))
    group.ended.set_value(*group.closing);
}

}  // namespace weft::actor_detail
