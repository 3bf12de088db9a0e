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
