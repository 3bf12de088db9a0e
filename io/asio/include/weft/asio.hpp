// Between weft's futures and Boost.Asio's coroutines, which can await only Asio's own types. Link
// `weft::asio`.
#pragma once

#include <exception>
#include <memory>
#include <optional>
#include <stop_token>
#include <type_traits>
#include <utility>

#include <boost/asio/awaitable.hpp>
#include <boost/asio/bind_cancellation_slot.hpp>
#include <boost/asio/cancellation_signal.hpp>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/consign.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/strand.hpp>
#include <boost/asio/use_awaitable.hpp>

#include <weft/await.hpp>
#include <weft/ext/future_listener.hpp>

namespace weft {

namespace detail {

namespace asio = boost::asio;

/// Waits on a timer that never expires, and cancels it when the future settles. So Asio owns the wait: it
/// counts as work, can be cancelled, and is destroyed with its `io_context`.
template <class Handle>
asio::awaitable<void> settled_or_cancelled(const asio::any_io_executor& executor, const Handle& handle) {
  const auto start = [executor, &handle](auto resume) {
    const auto timer = std::make_shared<asio::steady_timer>(executor, asio::steady_timer::time_point::max());
    const auto end_wait = [timer] { asio::post(timer->get_executor(), [timer] { timer->cancel(); }); };
    const auto listener =
        std::make_shared<ext::FutureListener<std::decay_t<decltype(end_wait)>>>(handle, end_wait);
    timer->async_wait(asio::consign(std::move(resume), listener));
    if (!listener->start()) end_wait();
  };
  return asio::async_initiate<const asio::use_awaitable_t<>&, void(boost::system::error_code)>(
      start, asio::use_awaitable);
}

template <class Handle>
asio::awaitable<typename Handle::Result> read_in_asio(Handle handle) {
  try {
    if (!handle.done()) co_await settled_or_cancelled(co_await asio::this_coro::executor, handle);
  } catch (const boost::system::system_error& error) {
    if (error.code() != asio::error::operation_aborted || !handle.done()) throw;
  }
  co_return handle.shared_state().consume();
}

/// One `await`. Only Asio's handlers own it, so it ends before their `io_context` does.
template <class T>
class AsioCall {
 public:
  AsioCall(const asio::any_io_executor& executor, asio::awaitable<T> work, Promise<T> promise)
      : promise_(std::move(promise)), strand_(executor), work_(std::move(work)) {}

  // These hand the caller's reference to the strand, so that the call is never destroyed on a weft thread.
  static void start(std::shared_ptr<AsioCall> call) {
    const auto strand = call->strand_;
    asio::post(strand, [self = std::move(call)] {
      const auto finish = [self](const std::exception_ptr& error) { self->finish(error); };
      asio::co_spawn(self->strand_, run(self), asio::bind_cancellation_slot(self->signal_.slot(), finish));
    });
  }

  static void cancel(std::shared_ptr<AsioCall> call) {
    const auto strand = call->strand_;
    asio::post(strand, [self = std::move(call)] {
      self->cancelled_ = true;
      self->signal_.emit(asio::cancellation_type::terminal);
    });
  }

 private:
  static asio::awaitable<void> run(std::shared_ptr<AsioCall> self) {
    if constexpr (std::is_void_v<T>) {
      co_await std::move(self->work_);
    } else {
      self->value_.emplace(co_await std::move(self->work_));
    }
  }

  void finish(const std::exception_ptr& error) {
    {
      const auto never_started = std::move(work_);
    }  // It may refer to the caller's stack.
    promise_.settle([&]() -> T {
      try {
        if (error) std::rethrow_exception(error);
      } catch (const boost::system::system_error& failure) {
        if (cancelled_ && failure.code() == asio::error::operation_aborted) throw Cancelled();
        throw;
      }
      if constexpr (!std::is_void_v<T>) return *std::exchange(value_, std::nullopt);
    });
  }

  Promise<T> promise_;  ///< First, so that it is broken only when all the rest is gone.
  asio::strand<asio::any_io_executor> strand_;
  asio::cancellation_signal signal_;  ///< On `strand_`, as are the rest.
  bool cancelled_ = false;
  asio::awaitable<T> work_;
  std::optional<std::conditional_t<std::is_void_v<T>, bool, T>> value_;
};

}  // namespace detail

/// In an Asio coroutine, `co_await to_asio(future)` gives what `get` would, and goes on on the coroutine's
/// executor. Asio's cancellation ends the wait with `operation_aborted`, and leaves the future alone. A
/// `Task` that is an rvalue ends with the wait.
template <detail::FutureLike Handle>
auto to_asio(Handle&& handle) {
  return detail::read_in_asio(detail::keep(std::forward<Handle>(handle)));
}

/// Runs an Asio coroutine on a strand of `executor`, waits for it, and returns its result or throws its
/// exception. Cancelling the caller cancels the coroutine and waits for it to end, so it may use the caller's
/// stack. Throws `BrokenPromise` if the executor's context is destroyed first. Any thread but the executor's.
template <class T>
T await(const boost::asio::any_io_executor& executor, boost::asio::awaitable<T> work) {
  struct Cancel {
    void operator()() const {
      if (auto running = call.lock()) detail::AsioCall<T>::cancel(std::move(running));
    }
    std::weak_ptr<detail::AsioCall<T>> call;
  };
  Promise<T> promise;
  const Future<T> future = promise.future();
  std::optional<std::stop_callback<Cancel>> on_stop;
  detail::start_and_join(future.shared_state(), [&](const std::stop_token& token) {
    auto call = std::make_shared<detail::AsioCall<T>>(executor, std::move(work), std::move(promise));
    on_stop.emplace(token, Cancel{call});
    detail::AsioCall<T>::start(std::move(call));
  });
  return future.shared_state().take();
}

}  // namespace weft
