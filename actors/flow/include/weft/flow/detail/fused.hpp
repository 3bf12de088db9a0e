// The operators that need no task. Each is a body (see body.hpp) that wraps its upstream body, `up`.
#pragma once

#include <cstddef>
#include <exception>
#include <functional>
#include <utility>
#include <vector>

#include <weft/errors.hpp>
#include <weft/flow/detail/body.hpp>

namespace weft::flow::detail {

template <class T, class Up, class F>
struct Map {
  Up up;
  Captured<F> function;

  bool operator()(auto&& sink) const {
    return up(
        with_hooks_of(sink, [&](T&& item) { return sink(Mapped<F, T>(call_with_item(*function, item))); }));
  }
};

template <class T, class Up, class F>
struct Filter {
  Up up;
  Captured<F> keep;

  bool operator()(auto&& sink) const {
    return up(with_hooks_of(
        sink, [&](T&& item) { return !std::invoke(*keep, std::as_const(item)) || sink(std::move(item)); }));
  }
};

template <class T, class Up>
struct Take {
  Up up;
  std::size_t count;

  bool operator()(auto&& sink) const {
    bool wanted = true;
    if (std::size_t left = count; left > 0) {
      up(with_hooks_of(sink, [&](T&& item) {
        wanted = sink(std::move(item));
        return wanted && --left > 0;
      }));
    }
    return wanted;
  }
};

template <class T, class Up, class F>
struct TakeWhile {
  Up up;
  Captured<F> keep;

  bool operator()(auto&& sink) const {
    bool wanted = true;
    up(with_hooks_of(sink, [&](T&& item) {
      if (!std::invoke(*keep, std::as_const(item))) return false;
      wanted = sink(std::move(item));
      return wanted;
    }));
    return wanted;
  }
};

template <class T, class Up>
struct Skip {
  Up up;
  std::size_t count;

  bool operator()(auto&& sink) const {
    std::size_t left = count;
    return up(with_hooks_of(sink, [&](T&& item) {
      if (left == 0) return sink(std::move(item));
      --left;
      return true;
    }));
  }
};

template <class T, class Up, class State, class F>
struct Scan {
  Up up;
  Captured<State> initial;
  Captured<F> step;

  bool operator()(auto&& sink) const {
    State state = *initial;
    return up(with_hooks_of(sink, [&](T&& item) {
      state = std::invoke(*step, std::move(state), std::move(item));
      return sink(State(state));
    }));
  }
};

/// Runs each item, which is a flow, to its end.
template <class Inner, class Up>
struct Flatten {
  Up up;

  bool operator()(auto&& sink) const {
    return up(with_hooks_of(sink, [&](Inner&& inner) { return inner.run(sink); }));
  }
};

/// How a run ended, for the operators that act on an upstream failure.
struct Attempt {
  bool wanted;  ///< False if the sink wanted no more items.
  std::exception_ptr error;
};

/// Runs a body and catches its failure. `Cancelled` and the sink's exceptions are not the body's failures, so
/// they pass through.
template <class T>
Attempt attempt(const auto& body, auto&& sink) {
  bool sink_failed = false;
  const auto watched = [&](T&& item) -> bool {
    try {
      return sink(std::move(item));
    } catch (const Cancelled&) {
      throw;
    } catch (...) {
      sink_failed = true;
      throw;
    }
  };
  try {
    return {body(with_hooks_of(sink, watched)), nullptr};
  } catch (const Cancelled&) {
    throw;
  } catch (...) {
    if (sink_failed) throw;
    return {true, std::current_exception()};
  }
}

/// Gathers items for a sink of vectors.
template <class T, class Down>
class Batcher {
 public:
  Batcher(std::size_t size, Down& sink) : size_(size), sink_(sink) {}

  bool empty() const noexcept { return batch_.empty(); }

  bool add(T&& item) {
    if (empty()) batch_.reserve(last_size_);
    batch_.push_back(std::move(item));
    return batch_.size() < size_ || flush();
  }

  bool flush() {
    if (empty()) return true;
    last_size_ = batch_.size();
    return sink_(std::exchange(batch_, {}));
  }

  /// The items that came before a failure are delivered before it.
  bool finish(const std::exception_ptr& error) {
    if (!flush()) return false;
    if (error) fail_with(error);
    return true;
  }

 private:
  std::size_t size_;
  std::size_t last_size_ = 0;
  Down& sink_;
  std::vector<T> batch_;
};

template <class T, class Up>
struct Buffer {
  Up up;
  std::size_t size;

  template <class Down>
  bool operator()(Down&& sink) const {
    Batcher<T, Down> batcher(size, sink);
    const Attempt run =
        attempt<T>(up, with_hooks_of(sink, [&](T&& item) { return batcher.add(std::move(item)); }));
    return run.wanted && batcher.finish(run.error);
  }
};

}  // namespace weft::flow::detail
