// The coroutine machinery behind <weft/await.hpp>.
#pragma once

#include <coroutine>
#include <exception>
#include <memory>
#include <optional>
#include <source_location>
#include <stop_token>
#include <type_traits>
#include <utility>

#include <weft/ext/function_ref.hpp>
#include <weft/ext/future_listener.hpp>
#include <weft/future.hpp>

namespace weft::detail {

template <class Handle>
concept FutureLike = std::is_base_of_v<FutureHandle<typename std::remove_cvref_t<Handle>::Result>,
                                       std::remove_cvref_t<Handle>>;

/// What an awaiter keeps of its operand. It takes over an rvalue, and shares an lvalue.
template <FutureLike Handle>
auto keep(Handle&& handle) {
  if constexpr (std::is_same_v<Handle, std::remove_cvref_t<Handle>>) {
    return std::forward<Handle>(handle);
  } else {
    return handle.future();
  }
}

/// What the two awaiters of a future have in common.
template <class Handle>
struct FutureAwaiter {
  bool await_ready() const { return handle.done(); }
  typename Handle::Result await_resume() const {
    if (!handle.done()) throw Cancelled();
    return handle.shared_state().consume();
  }

  Handle handle;
};

/// Resumes a coroutine as `on_done` would call a function, or early if that callback is dropped.
class Resumption {
 public:
  Resumption() = default;
  /// Only before `start`.
  Resumption(Resumption&& /*other*/) noexcept {}
  /// The coroutine is not resumed after this.
  ~Resumption();

  /// The coroutine may be resumed, and this object destroyed, on another thread before this call returns.
  void start(FutureCore& future, std::coroutine_handle<> coroutine, std::source_location origin);

 private:
  class Resumer;
  Resumer* resumer_ = nullptr;  ///< Holds a reference.
};

template <class Handle>
struct LoopAwaiter : FutureAwaiter<Handle> {
  void await_suspend(std::coroutine_handle<> coroutine,
                     std::source_location origin = std::source_location::current()) {
    resumption.start(this->handle.shared_state(), coroutine, origin);
  }

  Resumption resumption{};
};

template <class Handle, class Post>
class PostingAwaiter : public FutureAwaiter<Handle> {
 public:
  PostingAwaiter(Handle its_handle, Post post)
      : FutureAwaiter<Handle>{std::move(its_handle)}, post_(std::move(post)) {}
  /// Only before it is awaited.
  PostingAwaiter(PostingAwaiter&& other)  // NOLINT(performance-noexcept-move-constructor): as `Post`'s
      : PostingAwaiter(std::move(other.handle), std::move(other.post_)) {}

  bool await_suspend(std::coroutine_handle<> coroutine) {
    coroutine_ = std::make_shared<std::coroutine_handle<>>(coroutine);
    return listener_.emplace(this->handle, Notify{this}).start();
  }

 private:
  struct Notify {
    void operator()() const {
      awaiter->post_([weak = std::weak_ptr(awaiter->coroutine_)] {
        if (const auto coroutine = weak.lock()) coroutine->resume();
      });
    }
    PostingAwaiter* awaiter;
  };

  Post post_;
  std::shared_ptr<std::coroutine_handle<>> coroutine_;  ///< Ends with the frame, unlike what was posted.
  std::optional<ext::FutureListener<Notify>> listener_;
};

template <class A>
concept HasMemberCoAwait = requires { std::declval<A>().operator co_await(); };
template <class A>
concept HasFreeCoAwait = requires { operator co_await(std::declval<A>()); };
template <class A>
concept Awaitable =
    HasMemberCoAwait<A> || HasFreeCoAwait<A> || requires(A awaiter) { awaiter.await_ready(); };

/// Only its type is used, which is that of `co_await awaitable` as a value.
template <Awaitable A>
auto await_result(A&& awaitable) {
  if constexpr (HasMemberCoAwait<A>) {
    auto&& awaiter = std::forward<A>(awaitable).operator co_await();
    return awaiter.await_resume();
  } else if constexpr (HasFreeCoAwait<A>) {
    auto&& awaiter = operator co_await(std::forward<A>(awaitable));
    return awaiter.await_resume();
  } else {
    return awaitable.await_resume();
  }
}

template <class A>
using AwaitResult = decltype(await_result(std::declval<A>()));

/// A coroutine that starts at once and frees itself.
struct Detached {
  struct promise_type {
    Detached get_return_object() const noexcept { return {}; }
    std::suspend_never initial_suspend() const noexcept { return {}; }
    std::suspend_never final_suspend() const noexcept { return {}; }
    void return_void() const noexcept {}
    [[noreturn]] void unhandled_exception() const noexcept { std::terminate(); }
  };
};

/// Awaits `awaitable`, and settles `promise`. `Held` is `A`, or a reference if the caller keeps the object.
template <class A, class Held, class T>
Detached settle_with(Held awaitable, Promise<T> promise) {
  std::exception_ptr error;
  std::optional<std::conditional_t<std::is_void_v<T>, bool, T>> value;
  try {
    if constexpr (std::is_void_v<T>) {
      co_await static_cast<A&&>(awaitable);
    } else {
      value.emplace(co_await static_cast<A&&>(awaitable));
    }
  } catch (...) {
    error = std::current_exception();
  }
  // The reader may free what these refer to as soon as it wakes, so nothing is left for the frame to destroy.
  promise.settle([&]() -> T {
    if (error) std::rethrow_exception(std::exchange(error, nullptr));
    if constexpr (!std::is_void_v<T>) return *std::exchange(value, std::nullopt);
  });
}

/// Calls `start`, so that cancelling an enclosing `start_and_join` does not reach the coroutine that it
/// starts.
void start_unjoined(ext::FunctionRef<void()> start);

/// Calls `start` and waits until `future` has settled. If the caller is cancelled, it first stops the token.
void start_and_join(FutureCore& future, ext::FunctionRef<void(const std::stop_token&)> start);

}  // namespace weft::detail
