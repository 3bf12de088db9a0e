#include <algorithm>
#include <unordered_set>

#include <weft/detail/activity.hpp>
#include <weft/ext/sort.hpp>
#include <weft/inspect.hpp>
#include <weft/waiter.hpp>

#include "loop/loop.hpp"
#include "runtime/inspector.hpp"
#include "runtime/instance.hpp"
#include "sample/peek.hpp"

namespace weft {

namespace detail {

/// Adds the work of loops to a dump.
class DumpBuilder {
 public:
  DumpBuilder(Dump& dump, const DumpOptions& options) noexcept : dump_(dump), options_(options) {}

  void add(ext::Loop& loop) {
    loop_ = &loop;
    loop.probe().pause_and_read([&](const StallSample* stuck) {
      if (stuck != nullptr) {
        add_stuck(*stuck);
        const Peeking peeking;
        return add_parked();
      }
      owners_ = {&loop};
      // Only in a simulation is the caller itself on the loop.
      if (local.loop == &loop && local.run_context != nullptr) add(*local.run_context, WorkState::running);
      add_parked();
      add_scheduled();
    });
  }

  /// It may take long, so it comes when the loops are going again.
  void add_names_and_backtraces(Instance& instance) {
    for (TaskInfo& task : dump_.tasks) {
      if (task.name.empty() && task.id != 0) task.name = instance.name_of(task.id);
      if (task.name.empty()) task.name = "the loop";
    }
    for (const auto& [task, backtrace] : backtraces_) dump_.tasks[task].backtrace = symbolize(backtrace);
  }

 private:
  struct Parked {
    const Fiber* fiber;
    const ext::RunContext* run_context;
    const Waiter* waiter;  ///< Null if it has yielded.
    TimePoint since;
  };

  static std::uintptr_t id_of(const ext::Work* work) noexcept {
    const void* const whole = dynamic_cast<const void*>(work);
    return reinterpret_cast<std::uintptr_t>(whole);
  }

  TaskInfo& add(const ext::Work& work, const ext::Owner* owner, WorkState state) {
    dump_.tasks.push_back({.id = id_of(&work),
                           .owner = owner != &work && owner != loop_ ? id_of(owner) : 0,
                           .name = work.label().text(),
                           .loop = loop_->index(),
                           .state = state});
    return dump_.tasks.back();
  }

  TaskInfo& add(const ext::RunContext& run_context, WorkState state) {
    if (run_context.owner() != nullptr) owners_.insert(run_context.owner());
    TaskInfo& task = add(run_context.work(), run_context.owner(), state);
    task.cancelled = run_context.requested_ != 0 || run_context.cancelled_;
    return task;
  }

  void add_stuck(const StallSample& sample) {
    dump_.stuck.push_back(loop_->index());
    backtraces_.emplace_back(dump_.tasks.size(), sample.stack.backtrace);
    dump_.tasks.push_back({.id = sample.work.id,
                           .name = sample.work.name,
                           .loop = loop_->index(),
                           .state = WorkState::running,
                           .waits_for = sample.stack.blocked ? "a system call" : ""});
  }

  void add_parked() {
    std::vector<Parked> all;
    loop_->each_parked([&](const Fiber& fiber, const ext::RunContext& run_context) {
      const Waiter* const waiter = fiber.shielded != nullptr ? fiber.shielded : run_context.waiter();
      const bool waits = waiter != nullptr && waiter->fiber_ != nullptr;
      all.push_back({&fiber, &run_context, waits ? waiter : nullptr, waits ? fiber.parked_since : never});
    });
    all = ext::sorted_by(std::move(all), &Parked::since);
    const TimePoint present = now();
    for (const Parked& parked : all) {
      if (static_cast<std::size_t>(&parked - all.data()) < options_.backtraces) {
        const auto top = reinterpret_cast<std::uintptr_t>(parked.fiber->top);
        backtraces_.emplace_back(dump_.tasks.size(), unwind(Registers::of(*parked.fiber), top));
      }
      TaskInfo& task =
          add(*parked.run_context, parked.waiter != nullptr ? WorkState::waiting : WorkState::ready);
      if (parked.waiter == nullptr) continue;
      task.waits_for = parked.waiter->awaited_.what;
      task.object = reinterpret_cast<std::uintptr_t>(parked.waiter->awaited_.object);
      task.waited = present - parked.since;
    }
  }

  void add_scheduled() {
    for (const ext::Owner* owner : owners_) {
      owner->each_child([&](const Activity& child) {
        if (!child.running()) add(child, owner, WorkState::scheduled).cancelled = child.stopped();
      });
    }
  }

  Dump& dump_;
  const DumpOptions& options_;
  ext::Loop* loop_ = nullptr;
  std::unordered_set<const ext::Owner*> owners_;  ///< Those whose children are known to be on `loop_`.
  std::vector<std::pair<std::size_t, Backtrace>> backtraces_;  ///< With the index of the task.
};

}  // namespace detail

Dump dump(const DumpOptions& options) {
  Dump result;
  const detail::Inspector::Access access;
  if (!access) return result;
  detail::run_off_loop([&](const std::atomic<bool>& cut_short) {
    detail::DumpBuilder builder(result, options);
    result.loops = access->instance().loops().size();
    for (const auto& loop : access->instance().loops()) {
      const std::lock_guard lock(access->pause_mutex());
      if (cut_short) return;
      builder.add(*loop);
    }
    for (ext::Service* service : access->instance().newest_services()) service->add_to_dump(result);
    builder.add_names_and_backtraces(access->instance());
  });
  return result;
}

}  // namespace weft
