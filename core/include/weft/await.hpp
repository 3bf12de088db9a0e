// Between weft's futures and C++20 coroutines. For those of Boost.Asio, see <weft/asio.hpp>.
#pragma once

#include <concepts>
#include <stop_token>
#include <type_traits>
#include <utility>

#include <weft/detail/awaitable.hpp>
#include <weft/ext/slot.hpp>
#include <weft/task.hpp>

namespace weft {

/// `co_await future` gives what `get` would. If the future is pending, the coroutine goes on where `on_done`
/// would call a function: on the loop that it was on, or else on the callback loop. If the actor, request or
/// runtime that it ran in ends first, it is resumed then, and `co_await` throws `Cancelled`.
///
/// A `Task` that is an rvalue ends with the expression. A suspended coroutine may be destroyed on the loop
/// that would resume it, and on any thread as long as nothing can resume it meanwhile.
template <detail::FutureLike Handle>
auto operator co_await(Handle&& handle) {
  using Kept = decltype(detail::keep(std::forward<Handle>(handle)));
  return detail::LoopAwaiter<Kept>{{detail::keep(std::forward<Handle>(handle))}};
}

/// As `co_await future`, for a coroutine that belongs on an executor of its own. The thread that settles the
/// future calls `post(function)`, which must queue the function there, and must not call it, wait or throw.
/// The coroutine may be destroyed on that executor at any time, and `post` is not called after that.
template <detail::FutureLike Handle, class Post>
[[nodiscard]] auto resume_via(Handle&& handle, Post post) {
  return detail::PostingAwaiter(detail::keep(std::forward<Handle>(handle)), std::move(post));
}

/// Starts an awaitable on the calling thread, and returns the future of its result. It runs to its end even
/// if that future is dropped or cancelled, so it must own what it uses. Any thread.
template <detail::Awaitable A>
Future<detail::AwaitResult<A>> as_future(A awaitable) {
  Promise<detail::AwaitResult<A>> promise;
  auto future = promise.future();
  detail::start_unjoined([&] { detail::settle_with<A, A>(std::move(awaitable), std::move(promise)); });
  return future;
}

/// Starts the awaitable that `make(std::stop_token)` returns, waits for it, and returns its result or throws
/// its exception. It keeps the runtime alive meanwhile. Any thread.
///
/// If the caller is cancelled, the token is stopped, and each `co_await` of a pending future in the awaitable
/// throws `Cancelled`, as do its other waits on a loop. The awaitable is then waited for, so it may use the
/// caller's stack. If it returns all the same, so does this call.
template <std::invocable<const std::stop_token&> Make>
auto await(Make&& make) {
  using A = std::invoke_result_t<Make, const std::stop_token&>;
  ext::Slot<A> awaitable;
  Promise<detail::AwaitResult<A>> promise;
  const auto future = promise.future();
  detail::start_and_join(future.shared_state(), [&](const std::stop_token& token) {
    awaitable.fill([&]() -> A { return std::forward<Make>(make)(token); });
    detail::settle_with<A, std::remove_reference_t<A>&>(awaitable.value(), std::move(promise));
  });
  return future.shared_state().take();
}

/// The same, for an awaitable that takes no token.
template <detail::Awaitable A>
auto await(A&& awaitable) {
  return await([&](const std::stop_token&) -> A&& { return std::forward<A>(awaitable); });
}

}  // namespace weft
