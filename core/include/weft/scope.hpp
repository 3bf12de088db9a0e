#pragma once

#include <cstddef>
#include <source_location>
#include <type_traits>
#include <utility>

#include <weft/cancel.hpp>
#include <weft/detail/task_group.hpp>
#include <weft/ext/function_ref.hpp>
#include <weft/ext/slot.hpp>
#include <weft/task.hpp>

namespace weft {

class Scope;

namespace detail {
void run_scope(ext::FunctionRef<void(Scope&)> body);
}

/// The tasks of one `scope` call. The body, and any code on its loop, may use it until that call returns.
/// Only `wait_for_room` waits. A future that it returns may be dropped; cancelling one ends that task alone.
class Scope {
 public:
  /// As `weft::spawn`, `spawn_on` and `spawn_anywhere`.
  template <class F>
  auto spawn(F&& function, std::source_location origin = std::source_location::current()) {
    return adopt(weft::spawn(std::forward<F>(function), origin));
  }

  template <class F>
  auto spawn(TaskOptions options, F&& function,
             std::source_location origin = std::source_location::current()) {
    return adopt(weft::spawn(std::move(options), std::forward<F>(function), origin));
  }

  template <class F>
  auto spawn_on(std::size_t loop, F&& function,
                std::source_location origin = std::source_location::current()) {
    return adopt(weft::spawn_on(loop, std::forward<F>(function), origin));
  }

  template <class F>
  auto spawn_anywhere(F&& function, std::source_location origin = std::source_location::current()) {
    return adopt(weft::spawn_anywhere(std::forward<F>(function), origin));
  }

  /// Makes a task that was started elsewhere one of the scope's.
  template <class T>
  Future<T> adopt(Task<T> task) {
    return tasks_.adopt(std::move(task), {});
  }

  /// Cancels the scope's tasks, and any that are started later. The body goes on.
  void cancel_tasks() noexcept { tasks_.cancel(); }

  /// Waits until fewer than `limit` tasks are left; cancelling it leaves them alone. Throws
  /// `std::invalid_argument` for a limit of zero.
  void wait_for_room(std::size_t limit);

  /// How many tasks have not ended.
  std::size_t size() const noexcept { return tasks_.size(); }

 private:
  friend void detail::run_scope(ext::FunctionRef<void(Scope&)> body);
  Scope() = default;

  CancelScope body_;
  detail::TaskGroup tasks_{"scope", detail::TaskGroup::unlimited, &body_};
};

/// Calls `body(Scope&)`, waits for every task that was started through the scope, and returns the body's
/// result. The tasks outlive the body's own variables, so declare what they share before the call.
///
/// The first exception, from the body or a task, cancels all the rest and is rethrown once they have ended.
/// Later ones go to the error handler. Cancelling the caller cancels and joins the tasks too. Loops only.
template <class F>
std::invoke_result_t<F&, Scope&> scope(F&& body) {
  ext::Slot<std::invoke_result_t<F&, Scope&>> result;
  detail::run_scope([&](Scope& tasks) { result.fill([&]() -> decltype(auto) { return body(tasks); }); });
  return result.take();
}

}  // namespace weft
