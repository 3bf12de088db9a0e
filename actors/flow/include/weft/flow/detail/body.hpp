// How a flow runs.
//
// A flow's *body* is a const callable `bool(sink)`. It runs the flow once, on the caller's stack, and calls
// the *sink*, a `bool(T&&)`, on that same stack for each item. The sink returns false when it wants no more
// items. The body then returns false without calling the sink again. A body that reaches the end of the
// stream returns true, and a body that fails throws. *Upstream* is towards the source, and *downstream*
// towards the reader.
//
// Bodies keep no count of demand. A sink that is not ready waits, which suspends the body that called it, and
// a run is cancelled by cancelling its task. So an operator is a few lines that the compiler fuses with its
// neighbours. Only two files speak the Reactive Streams protocol: subscription.hpp turns a body into a
// publisher, and publisher_reader.hpp turns a publisher into a body. An operator that must do two things at
// once runs its upstream in a task, which writes into a bounded queue (pipe.hpp).
//
// Every source calls `checkpoint` at least once in `checkpoint_interval` items, so that timers can fire and
// cancellation is noticed.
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

inline constexpr std::size_t checkpoint_interval = 16;

/// How dumps describe a flow's waits.
inline constexpr Awaited other_stage{"another stage of a stream"};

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
class Captured {
 public:
  explicit Captured(V&& value) : value_(std::move(value)) {}
  const V& operator*() const noexcept { return value_; }

 private:
  V value_;
};

template <class V>
class Captured<V, false> {
 public:
  explicit Captured(V&& value) : value_(std::make_shared<const V>(std::move(value))) {}
  Captured(const Captured&) = default;
  Captured& operator=(const Captured&) = default;
  const V& operator*() const noexcept { return *value_; }

 private:
  std::shared_ptr<const V> value_;
};

template <class F, class... Args>
struct CallResult {
  static_assert(
      std::is_invocable_v<const F&, Args...>,
      "weft: a flow's function must accept the flow's item, and be callable as const because all runs "
      "share it; keep state in scan() or flow::deferred()");
  using Result = std::remove_cvref_t<std::invoke_result_t<const F&, Args...>>;
};

/// What a user's function returns, by value.
template <class F, class... Args>
using ResultOf = typename CallResult<F, Args...>::Result;

/// How an item is passed to a user's function that may keep it: as an rvalue, unless the function takes a
/// `T&`.
template <class F, class T>
using ItemArgument = std::conditional_t<std::is_invocable_v<F&, T&&>, T&&, T&>;

template <class F, class T>
decltype(auto) call_with_item(F& function, T& item) {
  return std::invoke(function, static_cast<ItemArgument<F, T>>(item));
}

/// What `call_with_item` returns, by value.
template <class F, class T>
using Mapped = ResultOf<F, ItemArgument<const F, T>>;

/// Returns `count`. Throws `std::invalid_argument`, naming `what`, if it is zero.
std::size_t checked_count(std::size_t count, const char* what);

/// As `checked_count`, and also throws if `capacity` is too large for a pipe, whose ring is allocated at
/// once.
std::size_t checked_capacity(std::size_t capacity, const char* what);

/// Calls `producer`, and returns how it ended, for a reader in another task: null, its exception, or
/// `Aborted` if it was cancelled.
std::exception_ptr outcome_of(ext::FunctionRef<void()> producer) noexcept;

/// Throws a producer's failure in its reader. A reader that is itself cancelled gets `Cancelled` instead.
[[noreturn]] void fail_with(const std::exception_ptr& error);

}  // namespace weft::flow::detail
