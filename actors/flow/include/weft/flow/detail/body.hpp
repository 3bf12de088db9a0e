// How a flow runs.
//
// A flow's *body* is a const callable `bool(sink)`. It runs the flow once, on the caller's stack, and calls
// `bool sink(T&&)` on that same stack for each item. The sink returns false when it wants no more; the body
// then returns false without calling it again, and otherwise returns true at the end. A failure is an
// exception.
//
// There is no demand in here. A sink that is not ready waits, which holds up the body that called it, and
// cancelling is the task's. So an operator is a few lines that the compiler fuses with its neighbours, and
// the protocol is written twice in all: outlet.hpp turns a body into a publisher, and inlet.hpp a publisher
// into a body. An operator that must do two things at once runs its upstream in a task, behind a pipe
// (pipe.hpp).
//
// Every source calls `checkpoint` at least once in `stride` items, so that timers and cancellation get
// through.
#pragma once

#include <cstddef>
#include <exception>
#include <functional>
#include <memory>
#include <type_traits>
#include <utility>

#include <weft/ext/function_ref.hpp>
#include <weft/ext/ref.hpp>
#include <weft/flow/detail/sink.hpp>
#include <weft/waiter.hpp>

namespace weft::flow::detail {

inline constexpr std::size_t stride = 16;

template <class Signature>
class SharedFunction;

/// An immutable callable whose copies share it. It is never empty, so it has no move.
template <class Result, class... Args>
class SharedFunction<Result(Args...)> {
 public:
  template <class F>
  explicit SharedFunction(F function)
      : target_(ext::Ref<Target>::adopt(new Holder<F>(std::move(function)))) {}
  SharedFunction(const SharedFunction&) = default;
  SharedFunction& operator=(const SharedFunction&) = default;

  Result operator()(Args... args) const { return target_->call(std::forward<Args>(args)...); }

 private:
  struct Target : ext::Counted {
    virtual Result call(Args... args) const = 0;
  };

  template <class F>
  struct Holder final : Target {
    explicit Holder(F&& held) : function(std::move(held)) {}
    Result call(Args... args) const override { return function(std::forward<Args>(args)...); }
    F function;
  };

  ext::Ref<Target> target_;
};

/// The body of a `Flow<T>`.
template <class T>
using AnyBody = SharedFunction<bool(Sink<T>)>;

/// A user's function or value inside a body. Bodies are copied, so all but small and trivial ones are shared.
template <class V, bool Inline = std::is_trivially_copy_constructible_v<V> && sizeof(V) <= 64>
class Held {
 public:
  explicit Held(V&& value) : value_(std::move(value)) {}
  const V& operator*() const noexcept { return value_; }

 private:
  V value_;
};

template <class V>
class Held<V, false> {
 public:
  explicit Held(V&& value) : value_(std::make_shared<const V>(std::move(value))) {}
  Held(const Held&) = default;
  Held& operator=(const Held&) = default;
  const V& operator*() const noexcept { return *value_; }

 private:
  std::shared_ptr<const V> value_;
};

template <class F, class... Args>
struct Call {
  static_assert(
      std::is_invocable_v<const F&, Args...>,
      "weft: a flow's function must accept the flow's item, and be callable as const because all runs "
      "share it; keep state in scan() or flow::deferred()");
  using Result = std::remove_cvref_t<std::invoke_result_t<const F&, Args...>>;
};

/// What a user's function returns, by value.
template <class F, class... Args>
using ResultOf = typename Call<F, Args...>::Result;

/// How a function is given an item that is its own to keep: as an rvalue, unless it asks for a `T&`.
template <class F, class T>
using Given = std::conditional_t<std::is_invocable_v<F&, T&&>, T&&, T&>;

template <class F, class T>
decltype(auto) give(F& function, T& item) {
  return std::invoke(function, static_cast<Given<F, T>>(item));
}

/// What `give` returns, by value.
template <class F, class T>
using Mapped = ResultOf<F, Given<const F, T>>;

/// Returns `count`. Throws `std::invalid_argument`, naming `what`, if it is zero.
std::size_t checked_count(std::size_t count, const char* what);

/// The same, and also if it is too large for a pipe, whose ring is allocated at once.
std::size_t checked_capacity(std::size_t capacity, const char* what);

/// Runs a producer for a reader elsewhere, and returns how it ended: null, its exception, or `Aborted` if it
/// was cancelled.
std::exception_ptr outcome_of(ext::FunctionRef<void()> producer) noexcept;

/// Passes a producer's failure on to its reader, unless the reader is cancelled too.
[[noreturn]] void fail_with(const std::exception_ptr& error);

}  // namespace weft::flow::detail
