// The operators that run stages side by side. Each joins its tasks before it returns.
#pragma once

#include <atomic>
#include <cstddef>
#include <exception>
#include <functional>
#include <optional>
#include <utility>

#include <weft/flow/detail/pipe.hpp>
#include <weft/flow/options.hpp>
#include <weft/mutex.hpp>
#include <weft/scope.hpp>
#include <weft/task.hpp>

namespace weft::flow::detail {

template <class T, class Up>
struct Hop {
  Up up;
  HopOptions options;

  bool operator()(auto&& sink) const {
    return ReadAhead<T>(up, options.capacity, upstream_loop(options)).drain(sink);
  }
};

/// Whether both pipes have an item, or one has ended.
inline bool can_zip(const PipeCore& left, const PipeCore& right) noexcept {
  return (left.has_item() && right.has_item()) || left.exhausted() || right.exhausted();
}

void wait_to_zip(const PipeCore& left, const PipeCore& right, ext::AtomicNotify& arrival);

template <class A, class B>
bool zip(const AnyBody<A>& first, const AnyBody<B>& second, Sink<std::pair<A, B>> sink) {
  ext::AtomicNotify arrival;
  ReadAhead<A> left(first, default_prefetch, {}, &arrival);
  ReadAhead<B> right(second, default_prefetch, {}, &arrival);
  for (;;) {
    can_zip(left, right) ? checkpoint() : wait_to_zip(left, right, arrival);
    if (left.exhausted()) return left.finish();
    if (right.exhausted()) return right.finish();
    left.next();
    right.next();
    if (!sink({left.pop(), right.pop()})) return false;
  }
}

/// The body of the flow `function(item)`, which `flat_map` runs once.
template <class T, class F>
struct InnerBody {
  const F& function;
  mutable T item;

  bool operator()(auto&& sink) const { return call_with_item(function, item).run(sink); }
};

/// The inner flows of one run of `merge` or `flat_map`. When the upstream fails, the inner flows are left to
/// finish, because they stand for items that came before the failure. That also holds when the upstream is a
/// `group_by`, whose failure reaches the inner flows through their groups. Only the run's loop may use this.
class InnerFlows {
 public:
  /// Calls `start_all`, which starts the inner flows in the scope, and then waits for them.
  void run(ext::FunctionRef<void(Scope&)> start_all);
  /// Runs one inner flow, in that flow's own task.
  void run_one(ProducerGroup& producers, ext::FunctionRef<void()> inner);

  SinkHooks hooks() noexcept { return {.failure_of_groups = &failure_of_groups_}; }

 private:
  std::exception_ptr failure_of_groups_;
  std::exception_ptr deferred_failure_;  ///< `failure_of_groups_`, once an inner flow has thrown it.
};

/// Runs the bodies that `inners` yields, `limit` at a time, and passes on their items as they come.
template <class T>
bool merge(const AnyBody<AnyBody<T>>& inners, std::size_t limit, Sink<T> sink) {
  Pipe<T> items(default_prefetch, PipeCore::Threading::one_thread);
  Mutex writers;
  const auto write = [&](T&& item) {
    if (!items.has_room()) items.wait_for_room(writers);
    items.push(std::move(item));
    return true;
  };
  InnerFlows running;
  const auto start_all = [&](Scope& tasks) {
    inners(with_hooks_of(running.hooks(), [&](AnyBody<T>&& inner) {
      tasks.spawn([&, inner] { running.run_one(items.producers(), [&] { inner(write); }); });
      tasks.wait_for_room(limit);
      return true;
    }));
  };
  const Task<> writer = start_writer(items, {}, SharedFunction<void()>([&] { running.run(start_all); }));
  return items.drain(sink);
}

/// Limits the calls of one `map_concurrent` that have started and not been read. Unlike a `Semaphore`, it
/// tells the wait graph that only the reader can make room. The reader makes it, and only the reader's loop
/// may use it.
class CallLimit {
 public:
  explicit CallLimit(std::size_t limit) noexcept : limit_(limit) {}

  void acquire();
  void release() noexcept {
    finished_.store(finished_.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
    room_.notify();
  }

 private:
  const std::size_t limit_;
  const weft::detail::Caller reader_ = weft::detail::Caller::current();
  std::size_t started_ = 0;
  /// Atomic for the wait graph. Relaxed, because the graph's lock orders it once the reader itself waits
  /// there.
  std::atomic<std::size_t> finished_{0};
  ext::AtomicNotify room_;
};

/// The result of one call of `map_concurrent`'s function. A failure is held as a value, so that it is not
/// reported if the reader stops before it gets there.
template <class R>
struct CallOutcome {
  std::optional<R> value;
  std::exception_ptr error;
};

template <class T, class R>
bool map_concurrent(const AnyBody<T>& up, ext::FunctionRef<R(T&&)> function, std::size_t limit,
                    Sink<R> sink) {
  using Call = Future<CallOutcome<R>>;
  CallLimit in_flight(limit);
  const auto start = [&](Scope& tasks, T&& item) {
    in_flight.acquire();
    return tasks.spawn([function, input = std::move(item)]() mutable {
      CallOutcome<R> outcome;
      outcome.error = outcome_of([&] { outcome.value.emplace(function(std::move(input))); });
      return outcome;
    });
  };
  const auto calls = [&](Sink<Call> queue) {
    // An upstream failure must not cancel the calls for the items that came before it.
    const std::exception_ptr error = scope([&](Scope& tasks) {
      return outcome_of([&] { up([&](T&& item) { return queue(start(tasks, std::move(item))); }); });
    });
    if (error) fail_with(error);
  };
  return ReadAhead<Call>(calls, 2 * limit).drain([&](Call&& call) {
    CallOutcome<R> outcome = call.take();
    if (outcome.error) fail_with(outcome.error);
    in_flight.release();
    return sink(std::move(*outcome.value));
  });
}

}  // namespace weft::flow::detail
