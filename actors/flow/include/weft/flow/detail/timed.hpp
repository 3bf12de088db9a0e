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

/// Runs `up` on a stack of its own, which it leaves for whatever takes the reader's time: to pass on an item,
/// and to wait for demand.
template <class T>
bool timeout(const AnyBody<T>& up, Delay limit, Sink<T> sink) {
  /// One of the two is set.
  struct Errand {
    T* item;
    const ext::FunctionRef<bool()>* ended;
  };
  struct Detour final : Gate {
    Detour(Yield<Errand>& its_leave, Gate* its_gate) noexcept : leave(its_leave), gate(its_gate) {}
    void wait(ext::FunctionRef<bool()> ended) override { leave({nullptr, &ended}); }
    void look_again() noexcept override { gate->look_again(); }
    Yield<Errand>& leave;
    Gate* gate;
  };
  Generator<Errand> errands([&](Yield<Errand>& leave) {
    Detour detour(leave, sink.gate);
    up(relay(Downstream{sink.gate != nullptr ? &detour : nullptr, sink.failure_of_groups}, [&](T&& item) {
      leave({std::addressof(item), nullptr});
      return true;
    }));
  });
  TimePoint due = limit.from_now();
  while (const std::optional<Errand> errand = with_deadline(due, [&] { return errands.next(); })) {
    if (errand->item != nullptr) {
      if (!sink(std::move(*errand->item))) return false;
      due = limit.from_now();
    } else {
      const TimePoint paused = now();
      sink.gate->wait(*errand->ended);
      due = Delay(now() - paused).after(due);
    }
  }
  return true;
}

/// Calls `run` until it does not fail, with pauses between, and returns as a body does.
bool retry(const RetryOptions& options, ext::FunctionRef<Attempt(bool& gave_item)> run,
           ext::FunctionRef<bool(const std::exception&)> worth_retrying);

}  // namespace weft::flow::detail
