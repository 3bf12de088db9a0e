#pragma once

#include <exception>
#include <source_location>
#include <type_traits>
#include <utility>

#include <weft/detail/continuation.hpp>
#include <weft/detail/future_state.hpp>
#include <weft/errors.hpp>
#include <weft/waiter.hpp>

namespace weft {

template <class T>
class Future;

namespace detail {

[[noreturn]] void throw_empty_handle();

/// Throws what `set_exception` was given.
template <class Error>
[[noreturn]] void raise(Error& error) {
  if constexpr (std::is_same_v<Error, std::exception_ptr>) {
    if (!error) throw std::invalid_argument("set_exception was given a null exception_ptr");
    std::rethrow_exception(error);
  } else {
    throw std::move(error);
  }
}

template <class T, class Step>
class Continuation;

/// The callback that holds a `Continuation`.
template <class F>
class Chained final : public WithFunction<DoneCallback, F> {
 public:
  using WithFunction<DoneCallback, F>::WithFunction;

  /// As `start`, and gives the step's future.
  auto start_step() {
    auto result = this->function_.future();
    this->function_.drop_if_cancelled(*this);
    this->start();
    return result;
  }

 private:
  void invoke() override { this->function_(); }
};

/// What `Future` and `Task` have in common. Any thread may call all of it but the callbacks, also after the
/// runtime has stopped. An empty handle, one that is default-constructed or moved from, throws
/// `std::logic_error`. A call that is waiting stays with the result that it began with, so other tasks of the
/// loop may reassign, move or drop the handle meanwhile.
template <class T>
class FutureHandle {
 public:
  using Result = T;

  /// Waits for the result and returns a copy, or moves out one that cannot be copied. Throws the future's
  /// exception, or `FutureCancelled`. Cancelling the caller leaves the future alone.
  T get() const& {
    return when_done([](FutureValue<T>& state) -> T { return state.read(); });
  }

  /// The same, but it empties the handle, and makes no copy if that was the last.
  T get() && { return FutureHandle(std::move(state_)).consume(); }

  /// As `get`, but always moves the result out, which can be done once. No other thread may be reading it.
  T take() const {
    return when_done([](FutureValue<T>& state) -> T { return state.take(); });
  }

  /// Waits until the future is no longer pending, and leaves the result unread.
  void wait() const {
    when_done([](FutureCore&) {});
  }

  /// Cancels a promise's future, or asks a task to end. False if it is no longer pending. Never waits.
  bool cancel() const { return shared_state().cancel(); }

  FutureState state() const { return shared_state().state(); }
  bool done() const { return shared_state().done(); }
  bool valid() const noexcept { return static_cast<bool>(state_); }

  /// Calls `function(future)`, or `function()`, in the task phase of the calling loop once the future is no
  /// longer pending; never inline. It does not keep the runtime alive. Never waits. Loops only.
  template <class F>
  void on_done(F function, std::source_location origin = std::source_location::current()) const& {
    if constexpr (std::is_invocable_v<F&>) {
      (new Calling<DoneCallback, F>(std::move(function), shared_state(), origin))->start();
    } else {
      on_done([call = std::move(function), self = future()]() mutable { call(self); }, origin);
    }
  }

  /// The future of `function(value)`, which is called as by `on_done` and may wait. An exception or a
  /// cancellation passes on without the call. Cancelling the new future destroys `function` uncalled, and
  /// leaves this one alone.
  template <class F>
  auto then(F function, std::source_location origin = std::source_location::current()) const& {
    return chain(Then<F>{std::move(function)}, origin);
  }

  /// As `then`, but `function(const Error&)` gives a value in place of an exception of that type.
  template <class Error = std::exception, class F>
  Future<T> recover(F function, std::source_location origin = std::source_location::current()) const& {
    return chain(Recover<Error, F>{std::move(function)}, origin);
  }

  /// As `then`, but `function()` runs however this future ends, under the rules of `defer`, and the result
  /// passes on.
  template <class F>
  Future<T> finally(F function, std::source_location origin = std::source_location::current()) const& {
    return chain(Finally<F>(std::move(function)), origin);
  }

  /// Another handle to the same result, which does not own the task.
  Future<T> future() const& { return Future<T>(state_); }

  /// For combinators.
  FutureValue<T>& shared_state() const {
    if (!state_) [[unlikely]]
      throw_empty_handle();
    return *state_;
  }

 protected:
  FutureHandle() = default;
  explicit FutureHandle(ext::Ref<FutureValue<T>> state) noexcept : state_(std::move(state)) {}

  /// For a handle that no other code can reach, so that it needs no second reference.
  T consume() {
    FutureValue<T>& state = shared_state();
    checkpoint();
    if (!state.done()) state.wait();
    return state.consume();
  }

  ext::Ref<FutureValue<T>> state_;

 private:
  /// The handle is not touched once other code may have run.
  template <class Read>
  decltype(auto) when_done(Read read) const {
    FutureValue<T>& state = shared_state();
    const bool due = checkpoint_due();
    if (!due && state.done()) return read(state);
    const auto kept = ext::Ref<FutureCore>::share(&state);
    if (due) checkpoint_slow();
    if (!state.done()) state.wait();
    return read(state);
  }

  template <class Step>
  auto chain(Step step, std::source_location origin) const {
    using Function = Continuation<T, Step>;
    auto* const callback = new Chained<Function>(Function(future(), std::move(step)), shared_state(), origin);
    return callback->start_step();
  }
};

}  // namespace detail

/// A result that may not be there yet. Copies share it, and any number of tasks and threads may wait for it.
/// An exception that nobody has read when the last handle goes is sent to the error handler.
template <class T = void>
class Future : public detail::FutureHandle<T> {
 public:
  Future() = default;
  explicit Future(ext::Ref<detail::FutureValue<T>> state) noexcept
      : detail::FutureHandle<T>(std::move(state)) {}
};

/// The writing end of a future. Dropping it unsettled gives `BrokenPromise`. Any thread; nothing here waits.
template <class T = void>
class Promise {
  using State = detail::FutureValue<T>;

 public:
  Promise() : future_(ext::Ref<State>::adopt(new State)) {}
  Promise(Promise&&) noexcept = default;
  Promise& operator=(Promise other) noexcept {
    std::swap(future_, other.future_);
    return *this;
  }
  ~Promise() {
    if (future_.valid()) future_.shared_state().abandon();
  }

  Future<T> future() const { return future_; }

  /// False, with `value` untouched, if the future was cancelled or is settled already.
  template <class U = T>
    requires std::is_convertible_v<U, T>
  bool set_value(U&& value) const {
    return settle([&]() -> T { return std::forward<U>(value); });
  }

  bool set_value() const
    requires std::is_void_v<T>
  {
    return settle([] {});
  }

  /// Takes a `std::exception_ptr` or the exception itself. False as for `set_value`.
  template <class Error>
  bool set_exception(Error error) const {
    return settle([&]() -> T { detail::raise(error); });
  }

  /// Settles with what `function` returns or throws; `Cancelled` cancels the future. False, without calling
  /// it, as for `set_value`.
  template <class F>
  bool settle(F&& function) const {
    // A reference of its own, because a waiter that is woken may destroy this promise.
    const auto state = ext::Ref<State>::share(&future_.shared_state());
    if (!state->claim()) return false;
    std::exception_ptr error;
    FutureState outcome = FutureState::finished;
    try {
      state->slot.fill(std::forward<F>(function));
    } catch (const Cancelled&) {
      outcome = FutureState::cancelled;
    } catch (...) {
      error = std::current_exception();
    }
    error ? state->publish(std::move(error)) : state->publish(outcome);
    return true;
  }

 private:
  Future<T> future_;
};

/// The done-callback that takes one step. If it is dropped uncalled, as its owner ends, it cancels its
/// future.
template <class T, class Step>
class detail::Continuation {
 public:
  Continuation(Future<T> source, Step step) : source_(std::move(source)), step_(std::move(step)) {}
  Continuation(Continuation&&) = default;  // NOLINT(performance-noexcept-move-constructor): as the step's
  ~Continuation() {
    if (source_.valid()) future().cancel();
  }

  auto future() const { return next_.future(); }
  void drop_if_cancelled(DoneCallback& callback) {
    if constexpr (!outlasts_cancellation<Step>) link_.start(future().shared_state(), callback);
  }
  void operator()() {
    next_.settle([&] { return step_(source_.shared_state()); });
  }

 private:
  Future<T> source_;
  Step step_;
  Promise<std::invoke_result_t<Step&, FutureValue<T>&>> next_;
  CancelLink link_;
};

}  // namespace weft
