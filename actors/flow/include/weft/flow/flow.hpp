#pragma once

#include <cstddef>
#include <exception>
#include <functional>
#include <iterator>
#include <memory>
#include <optional>
#include <stdexcept>
#include <type_traits>
#include <utility>
#include <vector>

#include <weft/flow/detail/concurrent.hpp>
#include <weft/flow/detail/fused.hpp>
#include <weft/flow/detail/group.hpp>
#include <weft/flow/detail/merge.hpp>
#include <weft/flow/detail/parallel_map.hpp>
#include <weft/flow/detail/subscription.hpp>
#include <weft/flow/detail/timed.hpp>
#include <weft/flow/options.hpp>
#include <weft/flow/protocol.hpp>
#include <weft/generator.hpp>
#include <weft/offload.hpp>

namespace weft {

template <class T, class Body = flow::detail::AnyBody<T>>
class Flow;

namespace flow {

template <class T>
class Hot;

/// The items of one key, from `group_by`. They can be read once. Dropping the group discards them.
template <class Key, class T>
struct Group {
  Key key;
  Flow<T> items;
};

namespace detail {

template <class T, class Body>
Flow<T, Body> fused(Body body) {
  static_assert(!std::is_void_v<T>,
                "weft: a flow's function must return the item; for_each takes one that does not");
  return Flow<T, Body>(std::move(body));
}

template <class T, class Body>
Flow<T> erased(Body body) {
  return Flow<T>(AnyBody<T>(std::move(body)));
}

/// The iterator of a range-for over a flow. It owns the run, and reads nothing ahead. The body is fused with
/// the yield, because the processor mispredicts each return that follows a switch of stacks.
template <class T>
class FlowIterator {
 public:
  using value_type = T;
  using difference_type = std::ptrdiff_t;

  FlowIterator(std::in_place_t /*tag*/, const auto& body)
      : items_([body](Yield<T>& yield) {
          body([&](T&& item) {
            yield(std::move(item));
            return true;
          });
        }),
        position_(items_.begin()) {}

  T& operator*() const noexcept {
    T&& item = *position_;
    return static_cast<T&>(item);
  }
  FlowIterator& operator++() {
    ++position_;
    return *this;
  }
  void operator++(int) { ++*this; }
  bool operator==(std::default_sentinel_t end) const noexcept { return position_ == end; }

 private:
  Generator<T> items_;
  typename Generator<T>::Iterator position_;
};

}  // namespace detail
}  // namespace flow

/// A recipe for a stream of `T`. Nothing happens until it is run, and each run starts anew, in the runner's
/// context.
///
/// A flow is an immutable value: copies are cheap, and any threads may run it at once. So its functions are
/// called as const. They may wait, and a stage that waits holds up its upstream: the stages between it and
/// the source. Putting a flow together never waits.
///
/// A chain keeps its stages in its type, so that the compiler makes one loop of them. Every chain converts to
/// `Flow<T>`, which costs an indirect call for each item.
template <class T, class Body>
class [[nodiscard]] Flow {
  template <class U>
  using Sink = flow::detail::Sink<U>;
  template <class U>
  using AnyBody = flow::detail::AnyBody<U>;
  template <class V>
  using Captured = flow::detail::Captured<V>;
  template <class F, class... Args>
  using ResultOf = flow::detail::ResultOf<F, Args...>;
  template <class F>
  using Mapped = flow::detail::Mapped<F, T>;

 public:
  using Item = T;

  explicit Flow(Body&& body) : body_(std::move(body)) {}

  template <class Other>
    requires std::is_same_v<Body, AnyBody<T>>
  Flow(const Flow<T, Other>& chain) : body_(chain.any_body()) {}  // NOLINT(google-explicit-constructor)

  // Operators that run on the reader's stack, and read nothing ahead.

  /// `function(item)` in place of each item.
  template <class F>
  auto map(F function) const {
    return then<Mapped<F>, flow::detail::Map<T, Body, F>>(Captured<F>(std::move(function)));
  }

  /// The items for which `keep(item)` is true.
  template <class F>
  auto filter(F keep) const {
    static_assert(std::is_constructible_v<bool, ResultOf<F, const T&>>, "weft: filter needs a predicate");
    return then<T, flow::detail::Filter<T, Body, F>>(Captured<F>(std::move(keep)));
  }

  /// The first `count` items. The source is stopped at the last of them.
  auto take(std::size_t count) const { return then<T, flow::detail::Take<T, Body>>(count); }

  /// The items before the first for which `keep(item)` is false.
  template <class F>
  auto take_while(F keep) const {
    return then<T, flow::detail::TakeWhile<T, Body, F>>(Captured<F>(std::move(keep)));
  }

  /// All but the first `count` items.
  auto skip(std::size_t count) const { return then<T, flow::detail::Skip<T, Body>>(count); }

  /// The state after each `state = step(state, item)`.
  template <class State, class F>
  auto scan(State initial, F step) const {
    return then<State, flow::detail::Scan<T, Body, State, F>>(Captured<State>(std::move(initial)),
                                                              Captured<F>(std::move(step)));
  }

  /// The items of the flow `function(item)`, for one item after the other.
  template <class F>
  auto concat_map(F function) const {
    using Inner = Mapped<F>;
    const auto inners = map(std::move(function));
    return inners.template then<typename Inner::Item, flow::detail::Flatten<Inner, decltype(inners.body_)>>();
  }

  /// Vectors of `size` items, and a shorter one before the end or a failure.
  auto buffer(std::size_t size) const {
    return then<std::vector<T>, flow::detail::Buffer<T, Body>>(
        flow::detail::checked_count(size, "buffer's size"));
  }

  /// Every item, but at most `count` in each `period`: the rest wait.
  Flow<T> throttle(std::size_t count, Delay period) const {
    const flow::detail::RateLimiter full(flow::detail::checked_count(count, "throttle's count"), period);
    return then_erased<T>([full](const AnyBody<T>& up, Sink<T> sink) {
      return up(with_hooks_of(sink, [&, limiter = full](T&& item) mutable {
        limiter.take();
        return sink(std::move(item));
      }));
    });
  }

  /// An item, and none of those that follow it within `period`.
  Flow<T> throttle_first(Delay period) const {
    return then_erased<T>([period](const AnyBody<T>& up, Sink<T> sink) {
      flow::detail::RateLimiter limiter(1, period);
      return up(with_hooks_of(sink, [&](T&& item) { return !limiter.try_take() || sink(std::move(item)); }));
    });
  }

  /// Fails with `TimedOut` if an item, or the end, takes longer than `limit`. The reader's own time does not
  /// count.
  Flow<T> timeout(Delay limit) const {
    return then_erased<T>(
        [limit](const AnyBody<T>& up, Sink<T> sink) { return flow::detail::timeout(up, limit, sink); });
  }

  /// Runs the flow again, from its start, when it fails with a `std::exception` for which
  /// `worth_retrying(error)` is true. Failures of later stages are not retried.
  template <class F>
  Flow<T> retry(const flow::RetryOptions& options, F worth_retrying) const {
    flow::detail::checked_count(options.attempts, "retry's attempts");
    return then_erased<T>([options, test = std::move(worth_retrying)](const AnyBody<T>& up, Sink<T> sink) {
      const auto run_once = [&](bool& gave_item) {
        return flow::detail::attempt<T>(up, flow::detail::with_hooks_of(sink, [&](T&& item) {
                                          gave_item = true;
                                          return sink(std::move(item));
                                        }));
      };
      return flow::detail::retry(options, run_once, test);
    });
  }
  Flow<T> retry(const flow::RetryOptions& options = {}) const {
    return retry(options, [](const std::exception&) { return true; });
  }

  /// Goes on with the flow `fallback(error)` after a failure of type `Error`. Failures of later stages pass.
  template <class Error = std::exception, class F>
  Flow<T> recover(F fallback) const {
    return then_erased<T>([fallback = std::move(fallback)](const AnyBody<T>& up, Sink<T> sink) {
      const flow::detail::Attempt first = flow::detail::attempt<T>(up, sink);
      if (!first.error) return first.wanted;
      try {
        std::rethrow_exception(first.error);
      } catch (const Error& error) {
        return fallback(error).run(sink);
      }
    });
  }

  // Operators that run their upstream in tasks, which they join before the run ends. They read ahead, and
  // discard what is unread if the reader stops. Their runs need a loop.

  /// Runs the upstream on another loop, where it must not touch the state of the reader's actor.
  auto hop(const flow::HopOptions& options = {}) const {
    flow::detail::checked_capacity(options.capacity, "hop's capacity");
    return then<T, flow::detail::Hop<T, Body>>(options);
  }

  /// Lets the upstream run up to `count` items ahead, on the same loop.
  Flow<T> prefetch(std::size_t count = flow::default_prefetch) const {
    flow::detail::checked_capacity(count, "prefetch's count");
    return then_erased<T>([count](const AnyBody<T>& up, Sink<T> sink) {
      return flow::detail::ReadAhead<T>(up, count).drain(sink);
    });
  }

  /// As `buffer(size)`, but a vector is also due `longest` after its first item. None is empty.
  Flow<std::vector<T>> buffer(std::size_t size, Delay longest) const {
    flow::detail::checked_count(size, "buffer's size");
    return then_erased<std::vector<T>>([size, longest](const AnyBody<T>& up, Sink<std::vector<T>> sink) {
      return flow::detail::buffer(up, size, longest, sink);
    });
  }

  /// The items that no other follows within `quiet`.
  Flow<T> debounce(Delay quiet) const {
    return then_erased<T>(
        [quiet](const AnyBody<T>& up, Sink<T> sink) { return flow::detail::debounce(up, quiet, sink); });
  }

  /// The items of the flows `function(item)` as they come, with `limit` of those flows running at once. The
  /// first of them to fail cancels the rest. An upstream failure is thrown once the flows under way have
  /// ended.
  template <class F>
  auto flat_map(F function, std::size_t limit = 64) const {
    using U = typename Mapped<F>::Item;
    flow::detail::checked_count(limit, "flat_map's limit");
    return then_erased<U>([function = std::move(function), limit](const AnyBody<T>& up, Sink<U> sink) {
      const auto run_inner = [&](T& item, flow::detail::InnerSink<U> write) {
        flow::detail::call_with_item(function, item).run(write);
      };
      return flow::detail::merge<T, U>(up, limit, run_inner, sink);
    });
  }

  /// As `map`, in order, with up to `limit` calls under way as tasks: for a function that waits.
  template <class F>
  auto map_concurrent(F function, std::size_t limit) const {
    using R = Mapped<F>;
    flow::detail::checked_capacity(limit, "the limit of calls in flight");
    return then_erased<R>([function = std::move(function), limit](const AnyBody<T>& up, Sink<R> sink) {
      return flow::detail::map_concurrent<T, R>(
          up, [&](T&& item) { return flow::detail::call_with_item(function, item); }, limit, sink);
    });
  }

  /// As `map`, in order, on the offload pool: for a function that computes. Cheap items go to the pool in
  /// batches. It reads up to `limit` items ahead. Without one it reads 64, or as many as pass in a few
  /// milliseconds.
  template <class F>
  auto map_parallel(F function, std::optional<std::size_t> limit = {}) const {
    using R = Mapped<F>;
    if (limit) flow::detail::checked_capacity(*limit, "the limit of calls in flight");
    return then_erased<R>([function = std::move(function), limit](const AnyBody<T>& up, Sink<R> sink) {
      return flow::detail::map_parallel<T, R>(
          up, [&](T& item) -> R { return flow::detail::call_with_item(function, item); }, limit, sink);
    });
  }

  /// A `flow::Group` for each distinct `key_of(item)`, which needs `std::hash` and `==`. Read the groups side
  /// by side, with `flat_map`. A group that has stopped being read discards the rest of its items.
  template <class F>
  auto group_by(F key_of, const flow::GroupOptions& options = {}) const {
    using Key = ResultOf<F, const T&>;
    using Group = flow::Group<Key, T>;
    flow::detail::checked_capacity(options.capacity, "group_by's capacity");
    flow::detail::checked_capacity(options.max_groups, "group_by's max_groups");
    return then_erased<Group>([key_of = std::move(key_of), options](const AnyBody<T>& up, Sink<Group> sink) {
      return flow::detail::group_by<Group, T, Key>(
          up, [&](const T& item) { return std::invoke(key_of, item); }, options, sink);
    });
  }

  /// One run for all subscribers. The run belongs to no actor. It starts on the loop and in the context of
  /// the subscriber that completes `options.subscribers`, and is cancelled when the last subscriber leaves.
  /// Once it has ended, the next subscriber starts another; but with `replay`, a run that has completed is
  /// kept.
  flow::Hot<T> share(const flow::ShareOptions& options = {}) const;

  /// `share` that gives each new subscriber the latest `count` items first.
  flow::Hot<T> replay(std::size_t count) const { return share({.replay = count}); }

  // Running. Each of these runs the flow on the caller's stack, waits for it and throws its failure.
  // Cancelling the caller cancels every stage. Any thread, unless an operator needs a loop.

  /// Calls `bool sink(T&&)` for each item, until the sink returns false. Returns true if the flow reached its
  /// end.
  template <class F>
  bool run(F&& sink) const {
    return body_(sink);
  }

  template <class F>
  void for_each(F&& function) const {
    run([&](T&& item) {
      static_cast<void>(flow::detail::call_with_item(function, item));
      return true;
    });
  }

  /// The state after `state = step(state, item)` for every item.
  template <class State, class F>
  State reduce(State state, F&& step) const {
    for_each([&](T&& item) { state = step(std::move(state), std::move(item)); });
    return state;
  }

  std::vector<T> to_vector() const {
    std::vector<T> items;
    for_each([&](T&& item) { items.push_back(std::move(item)); });
    return items;
  }

  std::size_t count() const {
    return reduce(std::size_t{0}, [](std::size_t seen, T&&) { return seen + 1; });
  }

  /// The first item, if there is one. The source is stopped there.
  std::optional<T> first() const {
    std::optional<T> found;
    take(1).for_each([&](T&& item) { found.emplace(std::move(item)); });
    return found;
  }

  /// The only item. Throws `std::length_error` if there is none, or a second.
  T single() const {
    std::optional<T> found;
    for_each([&](T&& item) {
      if (found) throw std::length_error("single() found more than one item in the flow");
      found.emplace(std::move(item));
    });
    if (!found) throw std::length_error("single() found no item in the flow");
    return std::move(*found);
  }

  /// For range-for. `begin` starts a run and waits for its first item; leaving the loop stops the run.
  flow::detail::FlowIterator<T> begin() const { return {std::in_place, body_}; }
  std::default_sentinel_t end() const noexcept { return {}; }

  // The protocol.

  /// Calls `on_subscribe`, starts a run as a task of the caller's loop and actor, and yields so that the run
  /// can begin. The run is one item ahead of demand, but takes no item from a channel without demand. If the
  /// task is cancelled by anything but the subscription, the subscriber gets `flow::Aborted`. If the caller
  /// is on no loop, the subscriber gets `std::logic_error`.
  void subscribe(std::shared_ptr<Subscriber<T>> subscriber) const {
    flow::detail::BodyPublisher<T>(body_).subscribe(std::move(subscriber));
  }

  /// A publisher whose `subscribe` is this flow's. Any thread; never waits.
  std::shared_ptr<Publisher<T>> publisher() const {
    return std::make_shared<flow::detail::BodyPublisher<T>>(body_);
  }

  /// For operators that take several flows.
  AnyBody<T> any_body() const { return AnyBody<T>(body_); }

 private:
  template <class, class>
  friend class Flow;

  template <class U, class Stage, class... Args>
  Flow<U, Stage> then(Args&&... args) const {
    return flow::detail::fused<U>(Stage{body_, std::forward<Args>(args)...});
  }

  /// Adds a stage that is not worth fusing, and so is compiled once for each item type and not for each
  /// chain.
  template <class U, class Stage>
  Flow<U> then_erased(Stage stage) const {
    return flow::detail::erased<U>(
        [up = any_body(), stage = std::move(stage)](Sink<U> sink) { return stage(up, sink); });
  }

  Body body_;
};

}  // namespace weft
