#pragma once

#include <cstddef>
#include <memory>
#include <source_location>
#include <type_traits>
#include <utility>

#include <weft/detail/task_state.hpp>
#include <weft/future.hpp>
#include <weft/time.hpp>

namespace weft {

/// A running function and the future of its result. Dropping it cancels the function and waits for it to end,
/// so the function may refer to whatever outlives the handle. Any thread may own it.
template <class T = void>
class [[nodiscard]] Task : public detail::FutureHandle<T> {
 public:
  Task() = default;
  explicit Task(detail::TaskValue<T>* state) noexcept
      : detail::FutureHandle<T>(ext::Ref<detail::FutureValue<T>>::adopt(state)) {}
  Task(Task&&) noexcept = default;
  Task& operator=(Task&& other) noexcept {
    Task replaced(std::move(other));
    std::swap(this->state_, replaced.state_);
    return *this;
  }
  ~Task() {
    if (this->state_ && !this->state_->done()) static_cast<detail::TaskValue<T>&>(*this->state_).join();
  }

  /// Lets the task run on, and empties this handle. It still ends with the actor, request or runtime that it
  /// belongs to. Never waits.
  Future<T> detach() noexcept { return Future<T>(std::move(this->state_)); }

  using detail::FutureHandle<T>::get;
  using detail::FutureHandle<T>::future;
  using detail::FutureHandle<T>::on_done;

  /// A task that is given up ends with the call, also if the caller is cancelled.
  T get() && { return Task(std::move(*this)).consume(); }

  /// These would watch a task that is about to be dropped, and so cancelled.
  Future<T> future() && = delete;  // Call detach() instead.
  template <class F>
  void on_done(F function, std::source_location origin = {}) && = delete;  // Call detach() first.

  using detail::FutureHandle<T>::then;
  using detail::FutureHandle<T>::recover;
  using detail::FutureHandle<T>::finally;

  /// On a task that is given up, these return a task that owns it: cancelling or dropping that ends the whole
  /// chain.
  template <class F>
  auto then(F function, std::source_location origin = std::source_location::current()) && {
    return follow(detail::Then<F>{std::move(function)}, origin);
  }

  template <class Error = std::exception, class F>
  Task recover(F function, std::source_location origin = std::source_location::current()) && {
    return follow(detail::Recover<Error, F>{std::move(function)}, origin);
  }

  template <class F>
  Task finally(F function, std::source_location origin = std::source_location::current()) && {
    return follow(detail::Finally<F>(std::move(function)), origin);
  }

 private:
  template <class Step>
  Task<std::invoke_result_t<Step&, detail::FutureValue<T>&>> follow(Step step, std::source_location origin);
};

namespace detail {

/// Makes a task and calls `start` on it. Nothing is left behind if either throws.
template <template <class> class Base = TaskValue, class F, class Start>
Task<TaskResult<F>> launch(F&& function, std::source_location origin, Start start) {
  auto state = std::make_unique<TaskFor<std::decay_t<F>, Base>>(std::forward<F>(function), origin);
  start(static_cast<TaskCore&>(*state));
  return Task<TaskResult<F>>(state.release());
}

}  // namespace detail

/// Starts `function` as a task on the caller's loop, after those that are ready now. It shares data with the
/// caller without locks, and belongs to the caller's actor or request, if any. Never waits. Loops only.
template <class F>
Task<detail::TaskResult<F>> spawn(F&& function,
                                  std::source_location origin = std::source_location::current()) {
  return detail::launch(std::forward<F>(function), origin, [](detail::TaskCore& task) { task.start_here(); });
}

template <class F>
Task<detail::TaskResult<F>> spawn(TaskOptions options, F&& function,
                                  std::source_location origin = std::source_location::current()) {
  return detail::launch(std::forward<F>(function), origin, [&](detail::TaskCore& task) {
    task.set_options(std::move(options));
    task.start_here();
  });
}

/// Starts a task on the loop with this index. It belongs to no actor or request, and must not touch their
/// state. Throws `std::out_of_range`. Never waits. Loops only.
template <class F>
Task<detail::TaskResult<F>> spawn_on(std::size_t loop, TaskOptions options, F&& function,
                                     std::source_location origin = std::source_location::current()) {
  return detail::launch(std::forward<F>(function), origin, [&](detail::TaskCore& task) {
    task.set_options(std::move(options));
    task.start_on(ext::loop_at(loop));
  });
}

template <class F>
Task<detail::TaskResult<F>> spawn_on(std::size_t loop, F&& function,
                                     std::source_location origin = std::source_location::current()) {
  return spawn_on(loop, {}, std::forward<F>(function), origin);
}

/// As `spawn_on`, on whichever loop gets to it first. Once started, the task stays there.
template <class F>
Task<detail::TaskResult<F>> spawn_anywhere(TaskOptions options, F&& function,
                                           std::source_location origin = std::source_location::current()) {
  return detail::launch(std::forward<F>(function), origin, [&](detail::TaskCore& task) {
    task.set_options(std::move(options));
    task.start_anywhere(ext::require_loop("spawn_anywhere"));
  });
}

template <class F>
Task<detail::TaskResult<F>> spawn_anywhere(F&& function,
                                           std::source_location origin = std::source_location::current()) {
  return spawn_anywhere({}, std::forward<F>(function), origin);
}

template <class T>
template <class Step>
Task<std::invoke_result_t<Step&, detail::FutureValue<T>&>> Task<T>::follow(Step step,
                                                                           std::source_location origin) {
  struct Follower {
    auto operator()() {
      source.wait();
      return step(source.shared_state());
    }
    Step step;
    Task source;  // Last, so that it has ended before the step is destroyed.
  };
  return spawn(Follower{std::move(step), std::move(*this)}, origin);
}

// Any thread may call these three, and cancelling ends them.

/// Waits until `deadline`, and keeps the runtime alive meanwhile, unless that is `never`.
void sleep_until(TimePoint deadline);

/// Waits for at least `delay`. With no delay it is `yield`.
void sleep_for(Delay delay);

/// Lets the tasks that are ready on this loop run first. Counts as a wait.
void yield();

}  // namespace weft
