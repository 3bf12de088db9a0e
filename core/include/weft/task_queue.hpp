#pragma once

#include <cstddef>
#include <source_location>
#include <utility>

#include <weft/detail/task_group.hpp>
#include <weft/task.hpp>

namespace weft {

/// Runs jobs in the order in which they were added, a limited number at a time. A job is a task as `spawn`
/// makes it, but holds no stack until it starts. A job may add more jobs. If every running job waits for a
/// queued one, one of those waits throws `Deadlock`.
///
/// Dropping the queue cancels and joins all its jobs, with two exceptions. A job that drops the queue runs
/// on. If work that a job waits for drops the queue, that job is cancelled but not joined, and the error
/// handler is told.
///
/// While it has a job, only that job's loop may use it; others get `std::logic_error`. Only `join` waits.
class TaskQueue {
 public:
  /// Throws `std::invalid_argument` for zero.
  explicit TaskQueue(std::size_t concurrency);

  /// Queues a job whose exception fails the queue: the other jobs are cancelled, and from then on `add`,
  /// `submit` and `join` throw it.
  template <class F>
  void add(F&& job, std::source_location origin = std::source_location::current()) {
    enqueue(std::forward<F>(job), true, origin);
  }

  /// Queues a job whose result or exception stays in its future. Cancelling that ends this job alone.
  template <class F>
  Future<detail::TaskResult<F>> submit(F&& job,
                                       std::source_location origin = std::source_location::current()) {
    return enqueue(std::forward<F>(job), false, origin);
  }

  /// Waits until no job is queued or running. Cancelling the caller leaves the jobs alone. A job that calls
  /// it gets `std::logic_error`.
  void join();

  std::size_t running() const noexcept { return jobs_.running(); }
  std::size_t queued() const noexcept { return jobs_.size() - jobs_.running(); }

 private:
  template <class F>
  Future<detail::TaskResult<F>> enqueue(F&& job, bool fails_queue, std::source_location origin) {
    jobs_.check();
    using Held = detail::HeldTask<detail::TaskResult<F>>;
    detail::TaskHold* held = nullptr;
    auto task = detail::launch<detail::HeldTask>(std::forward<F>(job), origin, [&](detail::TaskCore& core) {
      core.start_held("TaskQueue");
      held = &static_cast<Held&>(core).hold;
    });
    return jobs_.adopt(std::move(task), {.fails_group = fails_queue, .held = held});
  }

  detail::TaskGroup jobs_;
};

}  // namespace weft
