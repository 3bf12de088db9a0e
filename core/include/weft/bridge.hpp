// Between weft's waits and code that speaks callbacks or `std::stop_token`.
#pragma once

#include <memory>
#include <source_location>
#include <stdexcept>
#include <stop_token>
#include <type_traits>
#include <utility>

#include <weft/ext/function_ref.hpp>
#include <weft/ext/slot.hpp>
#include <weft/task.hpp>

namespace weft {

/// The token of `cancel_on_stop` was stopped.
struct StopRequested : std::runtime_error {
  StopRequested() : std::runtime_error("a stop was requested") {}
};

namespace detail {

/// Waits for a future that nobody else wants, and cancels it if the caller is cancelled.
void wait_keeping_alive(FutureCore& future);
void cancel_on_stop(const std::stop_token& token, ext::FunctionRef<void()> function);
void stop_on_cancel(ext::FunctionRef<void(const std::stop_token&)> function, std::source_location origin);

}  // namespace detail

/// Ends a `wait_for_callback`. Copies share one result, and the first to give one wins. Any thread, at any
/// time, also after the runtime has stopped; nothing here waits.
template <class T = void>
class Completion {
 public:
  explicit Completion(Promise<T> promise) : promise_(std::make_shared<Promise<T>>(std::move(promise))) {}

  /// Gives the value, which is made from the arguments. False, with them untouched, if it comes too late.
  template <class... Args>
    requires(std::is_void_v<T> ? sizeof...(Args) == 0 : std::is_constructible_v<T, Args...>)
  bool operator()(Args&&... arguments) const {
    return promise().settle([&] { return T(std::forward<Args>(arguments)...); });
  }

  /// Gives an exception or a `std::exception_ptr`. False if it comes too late.
  template <class Error>
  bool fail(Error error) const {
    return promise().set_exception(std::move(error));
  }

  /// False once a result has been given or the caller has been cancelled.
  bool wanted() const { return !promise().future().done(); }

 private:
  const Promise<T>& promise() const {
    if (!promise_) [[unlikely]]
      detail::throw_empty_handle();
    return *promise_;
  }

  std::shared_ptr<Promise<T>> promise_;
};

/// Calls `start(Completion<T>)`, and waits until the completion is called, which may be inline or on any
/// thread. Throws `BrokenPromise` if every copy is dropped uncalled. It keeps the runtime alive meanwhile. If
/// the caller is cancelled first, the completion returns false from then on. Any thread.
template <class T = void, class Start>
T wait_for_callback(Start&& start) {
  checkpoint();
  Promise<T> promise;
  const Future<T> future = promise.future();
  {
    const Completion<T> done(std::move(promise));
    try {
      std::forward<Start>(start)(Completion<T>(done));
    } catch (...) {
      future.cancel();  // Else the broken promise would be reported as a second failure.
      throw;
    }
  }
  detail::wait_keeping_alive(future.shared_state());
  return future.shared_state().take();
}

/// Calls `function` and returns its result. Once `token` is stopped, from any thread, its waits are
/// cancelled, and `StopRequested` is thrown when it has unwound. Loops only.
template <class F>
std::invoke_result_t<F&> cancel_on_stop(const std::stop_token& token, F&& function) {
  ext::Slot<std::invoke_result_t<F&>> result;
  detail::cancel_on_stop(token, [&] { result.fill(function); });
  return result.take();
}

/// Runs `function(std::stop_token)` as a task, waits for it and returns its result. Cancelling the caller
/// stops the token and cancels the task; if it returns all the same, so does this call. Loops only.
template <class F>
auto stop_on_cancel(F&& function, std::source_location origin = std::source_location::current()) {
  ext::Slot<std::remove_cvref_t<std::invoke_result_t<F&, std::stop_token>>> result;
  detail::stop_on_cancel([&](const std::stop_token& token) { result.fill([&] { return function(token); }); },
                         origin);
  return result.take();
}

}  // namespace weft
