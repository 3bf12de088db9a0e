// The steps behind `then`, `recover` and `finally`. Each is called with a settled future, and gives the next
// result.
#pragma once

#include <chrono>
#include <memory>
#include <type_traits>
#include <utility>

#include <weft/cancel.hpp>
#include <weft/detail/future_state.hpp>

namespace weft::detail {

/// Passes a result on as it is. A cancelled future cancels the next one.
template <class T>
T pass_on(FutureValue<T>& source) {
  if (source.state() == FutureState::cancelled) throw Cancelled();
  return source.consume();
}

template <class F>
struct Then {
  template <class T>
  auto operator()(FutureValue<T>& source) {
    if constexpr (std::is_void_v<T>) {
      pass_on(source);
      return function();
    } else {
      return function(pass_on(source));
    }
  }

  F function;
};

template <class Error, class F>
struct Recover {
  template <class T>
  T operator()(FutureValue<T>& source) {
    try {
      return pass_on(source);
    } catch (const Error& error) {
      return function(error);
    }
  }

  F function;
};

/// The cleanup also runs if the step is destroyed uncalled, because its chain was cancelled.
template <class F>
struct Finally {
  explicit Finally(F function) : cleanup(new Deferred<F>(defer(std::move(function)))) {}

  template <class T>
  T operator()(FutureValue<T>& source) {
    cleanup.reset();
    return pass_on(source);
  }

  std::unique_ptr<Deferred<F>> cleanup;
};

/// Whether a step waits for its source even if its own future is cancelled. A cleanup must, because the
/// source may still be using what it cleans up.
template <class Step>
inline constexpr bool outlasts_cancellation = false;
template <class F>
inline constexpr bool outlasts_cancellation<Finally<F>> = true;

}  // namespace weft::detail
