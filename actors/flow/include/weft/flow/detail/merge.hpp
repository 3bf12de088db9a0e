// `merge` and `flat_map`. A task runs the upstream and queues its items. *Worker* tasks take them in order,
// and run the inner flow of each into one pipe.
//
// Most inner flows are short and never wait, and a task for each would cost more than they do. So a worker
// goes on to the next item, and ends when the queue is empty or other workers wait for the reader. Because
// any inner flow may wait, an item is never left in the queue without a *spare* worker, which has been
// spawned and has yet to take one. There are as many spares as running inner flows, so the workers double in
// each round while they all wait. The first `limit` items bring a worker each, so those inner flows all begin
// in one round.
#pragma once

#include <atomic>
#include <cstddef>
#include <deque>
#include <exception>
#include <utility>

#include <weft/flow/detail/pipe.hpp>
#include <weft/flow/options.hpp>
#include <weft/mutex.hpp>
#include <weft/scope.hpp>
#include <weft/task.hpp>

namespace weft::flow::detail {

/// The inner flows of one run. When the upstream fails, the inner flows are left to finish, because they
/// stand for items that came before the failure. That also holds when the upstream is a `group_by`, whose
/// failure reaches the inner flows through their groups. Only the run's loop may use this.
class InnerFlows {
 public:
  /// `run_next` takes the first item from the queue and runs its inner flow.
  InnerFlows(PipeCore& output, std::size_t limit, ext::FunctionRef<void()> run_next) noexcept
      : output_(output), limit_(limit), run_next_(run_next) {}

  /// Calls `queue_all`, and then waits for the inner flows.
  void run(ext::FunctionRef<void()> queue_all);
  /// For `queue_all`, after it has queued an item. Waits until there is room for another.
  void count_item();
  /// For an inner flow.
  void wait_for_output();

  SinkHooks hooks() noexcept { return {.failure_of_groups = &failure_of_groups_}; }

 private:
  void add_spares();
  void stand_by();
  void work();
  void run_one();

  PipeCore& output_;
  const std::size_t limit_;
  const ext::FunctionRef<void()> run_next_;
  Scope* tasks_ = nullptr;

  // Counts of items, and of their inner flows.
  std::size_t queued_ = 0;
  std::size_t begun_ = 0;
  std::size_t running_ = 0;
  std::size_t blocked_ = 0;  ///< Those in `wait_for_output`.

  std::size_t spares_ = 0;
  ProducerGroup workers_;
  Mutex writers_;
  /// `limit_` inner flows are running. Atomic for the wait graph. Relaxed, because the graph's lock orders it
  /// once the workers themselves wait there.
  std::atomic<bool> saturated_{false};
  ext::AtomicNotify room_;
  std::exception_ptr failure_of_groups_;
  std::exception_ptr deferred_failure_;  ///< `failure_of_groups_`, once an inner flow has thrown it.
};

/// The sink of an inner flow.
template <class U>
struct InnerSink {
  bool operator()(U&& item) const {
    if (!output.has_room()) [[unlikely]]
      flows.wait_for_output();
    output.push_here(std::move(item));
    return true;
  }

  Pipe<U>& output;
  InnerFlows& flows;
};

/// Calls `run_inner` with each item of `up`, `limit` at a time, and passes on their items as they come.
template <class T, class U>
bool merge(const AnyBody<T>& up, std::size_t limit, ext::FunctionRef<void(T&, InnerSink<U>)> run_inner,
           Sink<U> sink) {
  struct Run {
    void operator()() {
      T item = std::move(queue.front());
      queue.pop_front();
      run_inner(item, {output, flows});
    }

    ext::FunctionRef<void(T&, InnerSink<U>)> run_inner;
    std::size_t limit;
    Pipe<U> output{default_prefetch, PipeCore::Threading::one_thread};
    std::deque<T> queue{};
    InnerFlows flows{output, limit, *this};
  } run{run_inner, limit};
  const auto queue_all = [&] {
    up(with_hooks_of(run.flows.hooks(), [&](T&& item) {
      run.queue.push_back(std::move(item));
      run.flows.count_item();
      return true;
    }));
  };
  const Task<> writer =
      start_writer(run.output, {}, SharedFunction<void()>([&] { run.flows.run(queue_all); }));
  return run.output.drain_in_runs(sink);
}

}  // namespace weft::flow::detail
