// The operators that run stages side by side. Each joins its tasks before it returns.
#pragma once

#include <cstddef>
#include <exception>
#include <functional>
#include <optional>
#include <utility>

#include <weft/flow/detail/pipe.hpp>
#include <weft/flow/options.hpp>
#include <weft/scope.hpp>
#include <weft/semaphore.hpp>
#include <weft/task.hpp>

namespace weft::flow::detail {

template <class T, class Up>
struct Hop {
  Up up;
  HopOptions options;

  bool operator()(auto&& sink) const {
    return ReadAhead<T>(up, options.capacity, far_side(options)).drain(sink);
  }
};

/// Whether both pipes have an item, or one has ended.
inline bool can_zip(const PipeCore& left, const PipeCore& right) noexcept {
  return (left.has_item() && right.has_item()) || left.exhausted() || right.exhausted();
}

void wait_to_zip(const PipeCore& left, const PipeCore& right, Bell& arrival);

template <class A, class B>
bool zip(const AnyBody<A>& first, const AnyBody<B>& second, Sink<std::pair<A, B>> sink) {
  Bell arrival;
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

/// The body of `function(item)`, for one run.
template <class T, class F>
struct Inner {
  const F& function;
  mutable T item;

  bool operator()(auto&& sink) const { return give(function, item).run(sink); }
};

/// The inner flows of one `merge`. A failure above them lets them finish, because they stand for items that
/// came before it. So does one that reaches them through the groups that they read. Its loop only.
class Inners {
 public:
  /// Calls `start_all`, which starts them in the scope, and then waits for them.
  void run(ext::FunctionRef<void(Scope&)> start_all);
  /// The task of one.
  void run_one(Crew& crew, ext::FunctionRef<void()> inner);

  Downstream offer() noexcept { return {.failure_of_groups = &failure_of_groups_}; }

 private:
  std::exception_ptr failure_of_groups_;
  std::exception_ptr put_off_;  ///< The same, once it has ended an inner flow.
};

/// Runs the bodies that `inners` yields, `limit` at a time, and passes on their items as they come.
template <class T>
bool merge(const AnyBody<AnyBody<T>>& inners, std::size_t limit, Sink<T> sink) {
  Pipe<T> items(default_prefetch, PipeCore::Span::one_thread);
  Semaphore turn(1);
  const auto write = [&](T&& item) {
    if (!items.has_room()) items.wait_for_room(turn);
    items.push(std::move(item));
    return true;
  };
  Inners running;
  const auto start_all = [&](Scope& tasks) {
    inners(relay(running.offer(), [&](AnyBody<T>&& inner) {
      tasks.spawn([&, inner] { running.run_one(items.crew(), [&] { inner(write); }); });
      tasks.wait_for_room(limit);
      return true;
    }));
  };
  const Task<> writer = start_writer(items, {}, SharedFunction<void()>([&] { running.run(start_all); }));
  return items.drain(sink);
}

/// The end of a call of `map_concurrent`. One that is never read was only run ahead, so its failure is
/// nobody's.
template <class R>
struct Outcome {
  std::optional<R> value;
  std::exception_ptr error;
};

template <class T, class R>
bool map_concurrent(const AnyBody<T>& up, ext::FunctionRef<R(T&&)> function, std::size_t limit,
                    Sink<R> sink) {
  using Call = Future<Outcome<R>>;
  Semaphore in_flight(static_cast<std::ptrdiff_t>(limit));
  const auto start = [&](Scope& tasks, T&& item) {
    in_flight.acquire();
    return tasks.spawn([function, input = std::move(item)]() mutable {
      Outcome<R> outcome;
      outcome.error = outcome_of([&] { outcome.value.emplace(function(std::move(input))); });
      return outcome;
    });
  };
  const auto calls = [&](Sink<Call> queue) {
    // A failure above must not cancel the calls for the items before it.
    const std::exception_ptr error = scope([&](Scope& tasks) {
      return outcome_of([&] { up([&](T&& item) { return queue(start(tasks, std::move(item))); }); });
    });
    if (error) fail_with(error);
  };
  return ReadAhead<Call>(calls, 2 * limit).drain([&](Call&& call) {
    Outcome<R> outcome = call.take();
    if (outcome.error) fail_with(outcome.error);
    in_flight.release();
    return sink(std::move(*outcome.value));
  });
}

}  // namespace weft::flow::detail
