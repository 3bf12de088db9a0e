// The operators that look at the clock.
#pragma once

#include <cstddef>
#include <exception>
#include <optional>
#include <utility>
#include <vector>

#include <weft/cancel.hpp>
#include <weft/flow/detail/fused.hpp>
#include <weft/flow/detail/pipe.hpp>
#include <weft/flow/options.hpp>
#include <weft/generator.hpp>
#include <weft/task.hpp>

namespace weft::flow::detail {

template <class T>
bool buffer(const AnyBody<T>& up, std::size_t size, Delay longest, Sink<std::vector<T>> sink) {
  ReadAhead<T> items(up, default_prefetch);
  Batcher<T, decltype(sink)> batcher(size, sink);
  TimePoint due = never;
  for (;;) {
    const PipeCore::Next next = items.next(batcher.empty() ? never : due);
    if (next == PipeCore::Next::end) return batcher.finish(items.error());
    if (next == PipeCore::Next::item) {
      if (batcher.empty()) due = longest.from_now();
      if (!batcher.add(items.pop())) return false;
    }
    if (now() >= due && !batcher.flush()) return false;
  }
}

/// Items are judged by when they came, so that a slow reader gets the same ones as a fast one.
template <class T>
bool debounce(const AnyBody<T>& up, Delay quiet, Sink<T> sink) {
  struct Stamped {
    T item;
    TimePoint came;
  };
  const auto stamp = [&](Sink<Stamped> write) {
    up([&](T&& item) { return write({std::move(item), now()}); });
  };
  ReadAhead<Stamped> items(stamp, default_prefetch);
  while (items.next() == PipeCore::Next::item) {
    Stamped latest = items.pop();
    const TimePoint due = quiet.after(latest.came);
    const bool followed = items.next(due) == PipeCore::Next::item && items.front().came < due;
    if (!followed && !sink(std::move(latest.item))) return false;
  }
  return items.finish();
}

/// Counts items in periods, each of which begins with the first item after the last period.
class Quota {
 public:
  Quota(std::size_t count, Delay period) noexcept : count_(count), period_(period) {}

  /// False if the present period's share is used up.
  bool try_take() noexcept;
  /// Waits for the next period if need be.
  void take();

 private:
  std::size_t count_;
  Delay period_;
  std::size_t left_ = 0;
  TimePoint renewal_ = TimePoint::min();
};

/// A body that is read an item at a time, with none read ahead.
template <class T>
Generator<T> pull(const AnyBody<T>& body) {
  return Generator<T>([body](Yield<T>& yield) {
    body([&](T&& item) {
      yield(std::move(item));
      return true;
    });
  });
}

template <class T>
bool timeout(const AnyBody<T>& up, Delay limit, Sink<T> sink) {
  Generator<T> items = pull(up);
  while (std::optional<T> item = with_timeout(limit, [&] { return items.next(); })) {
    if (!sink(std::move(*item))) return false;
  }
  return true;
}

/// Calls `run` until it does not fail, with pauses between, and returns as a body does.
bool retry(const RetryOptions& options, ext::FunctionRef<Attempt()> run,
           ext::FunctionRef<bool(const std::exception&)> worth_retrying);

}  // namespace weft::flow::detail
