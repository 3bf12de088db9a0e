// Where flows come from. Making one never waits, and any thread may do it.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <iterator>
#include <memory>
#include <optional>
#include <stdexcept>
#include <type_traits>
#include <utility>
#include <vector>

#include <weft/channel.hpp>
#include <weft/flow/detail/emitter.hpp>
#include <weft/flow/detail/publisher_reader.hpp>
#include <weft/flow/flow.hpp>
#include <weft/future.hpp>
#include <weft/generator.hpp>

namespace weft::flow {

namespace detail {

template <class Int>
struct Range {
  Int first;
  Int end;

  bool operator()(auto&& sink) const {
    using Unsigned = std::make_unsigned_t<Int>;
    for (Int next = first; next < end;) {
      checkpoint();
      const auto left = static_cast<Unsigned>(static_cast<Unsigned>(end) - static_cast<Unsigned>(next));
      const Int pause =
          left > checkpoint_interval ? static_cast<Int>(next + static_cast<Int>(checkpoint_interval)) : end;
      for (; next != pause; ++next) {
        if (!sink(Int(next))) return false;
      }
    }
    return true;
  }
};

template <class Items>
using ItemOf = std::iter_value_t<decltype(std::begin(std::declval<Items&>()))>;

/// Passes on the elements of a range: copies, unless it yields rvalues or they can only be moved.
template <class Items>
bool emit_all(Items& items, auto&& sink) {
  std::size_t seen = 0;
  checkpoint();
  for (auto&& item : items) {
    using Passed = std::conditional_t<std::is_copy_constructible_v<ItemOf<Items>>, decltype(item),
                                      std::remove_reference_t<decltype(item)>&&>;
    if (!sink(ItemOf<Items>(static_cast<Passed>(item)))) return false;
    if (++seen % checkpoint_interval == 0) checkpoint();
  }
  return true;
}

Flow<std::int64_t> ticks(Delay period);

/// Calls `pass_one` until it returns false. Unless `gate` is null, it waits for demand before each call.
void read_on_demand(weft::detail::ChannelCore& channel, DemandGate* gate, ext::FunctionRef<bool()> pass_one);

}  // namespace detail

/// The integers from `first` up to, but without, `end`. Throws `std::out_of_range` if their common type
/// cannot hold both, as with -1 and a `size_t`.
template <std::integral First, std::integral End>
auto range(First first, End end) {
  using Int = std::common_type_t<First, End>;
  if (!std::in_range<Int>(+first) || !std::in_range<Int>(+end)) {
    throw std::out_of_range("flow::range was given a negative bound and an unsigned one");
  }
  return detail::fused<Int>(detail::Range<Int>{static_cast<Int>(first), static_cast<Int>(end)});
}

/// Copies of the elements of a container, which the flow keeps.
template <class Items>
  requires requires(const Items& items) { std::begin(items); }
auto from(Items items) {
  using T = detail::ItemOf<const Items>;
  static_assert(std::is_copy_constructible_v<T>,
                "weft: flow::from copies the items for each run; flow::generate makes and moves them");
  return detail::fused<T>([held = detail::Captured<Items>(std::move(items))](auto&& sink) {
    return detail::emit_all(*held, sink);
  });
}

/// These items.
template <class T, std::convertible_to<T>... Rest>
auto of(T first, Rest... rest) {
  std::vector<T> items;
  items.reserve(1 + sizeof...(rest));
  items.push_back(std::move(first));
  (items.push_back(std::move(rest)), ...);
  return from(std::move(items));
}

/// The elements of the `Generator`, or any other range, that `make()` returns for each run.
template <class F>
auto generate(F make) {
  using Items = detail::ResultOf<F>;
  return detail::fused<detail::ItemOf<Items>>([held = detail::Captured<F>(std::move(make))](auto&& sink) {
    Items items = (*held)();
    return detail::emit_all(items, sink);
  });
}

/// One item: what `function()` returns, called anew by each run. `single()` is the way back to a call.
template <class F>
auto mono(F function) {
  using T = detail::ResultOf<F>;
  return detail::fused<T>([held = detail::Captured<F>(std::move(function))](auto&& sink) -> bool {
    checkpoint();
    return sink(T((*held)()));
  });
}

/// The items of the flow that `make()` returns for each run: the place for a run's own state.
template <class F>
auto deferred(F make) {
  return mono(std::move(make)).concat_map([](auto&& made) { return std::forward<decltype(made)>(made); });
}

/// What `producer(Emitter<T>&)` emits, in plain blocking style. The flow ends as the function does. Its time
/// limits, context and `catch` blocks do not reach downstream.
template <class T, class F>
Flow<T> create(F producer) {
  static_assert(std::is_void_v<detail::ResultOf<F, Emitter<T>&>>,
                "weft: a producer emits, and returns nothing");
  return detail::erased<T>([producer = std::move(producer)](detail::Sink<T> sink) {
    detail::Production production;
    return production.run([&] {
      Emitter<T> emit(production, sink);
      producer(emit);
    });
  });
}

template <class T>
Flow<T> empty() {
  return detail::erased<T>([](detail::Sink<T>) { return true; });
}

/// No item, but a copy of this exception.
template <class T, std::derived_from<std::exception> Error>
Flow<T> fail(Error error) {
  return detail::erased<T>([error = std::move(error)](detail::Sink<T>) -> bool { throw Error(error); });
}

/// 0, 1, 2 and so on, one for each `period`, without drift. Ticks that fall due while the reader is busy are
/// left out, and take no number. Throws `std::invalid_argument` if the period is zero.
inline Flow<std::int64_t> interval(Delay period) { return detail::ticks(period); }

/// What is received from the channel until it is closed. Runs compete for the items, and leave the channel
/// open. A subscriber's run receives only what has been requested.
template <class T>
Flow<T> from(const Channel<T>& channel) {
  return detail::erased<T>([channel](detail::Sink<T> sink) {
    bool wanted = true;
    detail::read_on_demand(channel.core(), sink.gate, [&] {
      std::optional<T> item = channel.receive();
      if (item) wanted = sink(std::move(*item));
      return item && wanted;
    });
    return wanted;
  });
}

/// The future's result. Cancelling a run leaves the future alone.
template <class T>
auto from(Future<T> future) {
  return mono([future = std::move(future)] { return future.get(); });
}

/// What a publisher signals, from any thread. Each run subscribes, keeps up to `prefetch` items requested,
/// and cancels if it stops early. A publisher that drops the subscriber without a last signal gives
/// `Aborted`.
template <class P>
  requires std::derived_from<P, Publisher<typename P::Item>>
Flow<typename P::Item> from(std::shared_ptr<P> publisher, std::size_t prefetch = default_prefetch) {
  using T = typename P::Item;
  if (!publisher) throw std::invalid_argument("flow::from was given a null publisher");
  detail::checked_capacity(prefetch, "the prefetch of flow::from");
  return detail::erased<T>([publisher = std::move(publisher), prefetch](detail::Sink<T> sink) {
    return detail::read_from<T>([&](auto subscriber) { publisher->subscribe(std::move(subscriber)); },
                                prefetch, sink);
  });
}

/// The items of each flow, one flow after the other.
template <class T, class... Bodies>
Flow<T> concat(const Flow<T, Bodies>&... flows) {
  return detail::erased<T>([flows...](detail::Sink<T> sink) { return (flows.run(sink) && ...); });
}

/// The items of all the flows, as they come. The first failure cancels the rest. Its runs need a loop.
template <class T, class... Bodies>
Flow<T> merge(const Flow<T, Bodies>&... flows) {
  constexpr std::size_t count = sizeof...(Bodies);
  return detail::erased<T>([flows..., indices = range(0, count).any_body()](detail::Sink<T> sink) {
    const auto run_inner = [&](std::size_t index, detail::InnerSink<T> write) {
      static_cast<void>(((index-- == 0 && flows.run(write)) || ...));
    };
    return detail::merge<std::size_t, T>(indices, count, run_inner, sink);
  });
}

/// Pairs of the n-th items of two flows, which run side by side, until either ends. Its runs need a loop.
template <class A, class BodyA, class B, class BodyB>
Flow<std::pair<A, B>> zip(const Flow<A, BodyA>& first, const Flow<B, BodyB>& second) {
  using Pair = std::pair<A, B>;
  return detail::erased<Pair>([left = first.any_body(), right = second.any_body()](detail::Sink<Pair> sink) {
    return detail::zip(left, right, sink);
  });
}

}  // namespace weft::flow
