// The operators that look at the clock.
#pragma once

#include <cstddef>
#include <exception>
#include <memory>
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

/// Items are judged by when they arrived, so that a slow reader gets the same items as a fast one.
template <class T>
bool debounce(const AnyBody<T>& up, Delay quiet, Sink<T> sink) {
  struct Stamped {
    T item;
    TimePoint arrived;
  };
  const auto stamp = [&](Sink<Stamped> write) {
    up([&](T&& item) { return write({std::move(item), now()}); });
  };
  ReadAhead<Stamped> items(stamp, default_prefetch);
  while (items.next() == PipeCore::Next::item) {
    Stamped latest = items.pop();
    const TimePoint due = quiet.after(latest.arrived);
    const bool followed = items.next(due) == PipeCore::Next::item && items.front().arrived < due;
    if (!followed && !sink(std::move(latest.item))) return false;
  }
  return items.finish();
}

/// Counts items in periods, each of which begins with the first item after the last period.
class RateLimiter {
 public:
  RateLimiter(std::size_t count, Delay period) noexcept : count_(count), period_(period) {}

  /// False if the present period's share is used up.
  bool try_take() noexcept;
  /// Waits for the next period if need be.
  void take();

 private:
  std::size_t count_;
  Delay period_;
  std::size_t remaining_ = 0;
  TimePoint period_end_ = TimePoint::min();
};

/// Only the upstream's time may count towards the limit. So `up` runs as a generator, with a deadline around
/// each step, and it suspends whenever the time is the reader's: to pass on an item, or to wait for demand.
template <class T>
bool timeout(const AnyBody<T>& up, Delay limit, Sink<T> sink) {
  /// Why the upstream has suspended: it has an `item`, or else it wants to wait for demand or until `ended`.
  struct Suspension {
    T* item;
    const ext::FunctionRef<bool()>* ended;
  };
  struct YieldingGate final : DemandGate {
    YieldingGate(Yield<Suspension>& its_suspend, DemandGate* its_gate) noexcept
        : suspend(its_suspend), gate(its_gate) {}
    void wait(ext::FunctionRef<bool()> ended) override { suspend({nullptr, &ended}); }
    void notify() noexcept override { gate->notify(); }
    Yield<Suspension>& suspend;
    DemandGate* gate;
  };
  Generator<Suspension> upstream([&](Yield<Suspension>& suspend) {
    YieldingGate yielding_gate(suspend, sink.gate);
    up(with_hooks_of(SinkHooks{sink.gate != nullptr ? &yielding_gate : nullptr, sink.failure_of_groups},
                     [&](T&& item) {
                       suspend({std::addressof(item), nullptr});
                       return true;
                     }));
  });
  TimePoint due = limit.from_now();
  while (const std::optional<Suspension> step = with_deadline(due, [&] { return upstream.next(); })) {
    if (step->item != nullptr) {
      if (!sink(std::move(*step->item))) return false;
      due = limit.from_now();
    } else {
      const TimePoint paused = now();
      sink.gate->wait(*step->ended);
      due = Delay(now() - paused).after(due);
    }
  }
  return true;
}

/// Calls `run` until it does not fail, with pauses between, and returns as a body does.
bool retry(const RetryOptions& options, ext::FunctionRef<Attempt(bool& gave_item)> run,
           ext::FunctionRef<bool(const std::exception&)> worth_retrying);

}  // namespace weft::flow::detail
