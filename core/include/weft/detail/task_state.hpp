#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <source_location>
#include <string>
#include <type_traits>

#include <weft/detail/activity.hpp>
#include <weft/detail/future_state.hpp>

namespace weft {

struct TaskOptions {
  /// Shown in reports, in place of the file and line of the spawn.
  std::string name{};
  /// If not zero, the task runs on a stack of its own with this many bytes.
  std::size_t stack_size = 0;
  /// If the process has run out of stacks, the task starts once there is one, in place of failing.
  bool await_stack = false;
  /// By default, that of the code that starts the task.
  std::optional<Priority> priority{};
};

}  // namespace weft

namespace weft::detail {

/// All of a task that does not depend on its type. It has two references at first: the handle's and the
/// loop's.
class TaskCore : public Activity, ext::Runnable {
 public:
  void set_options(TaskOptions&& options);

  /// If this throws, the task has not started.
  void start_here();
  void start_on(ext::Loop& loop) noexcept;
  void start_anywhere(ext::Loop& near) noexcept;

  /// As `start_here`, but the task stays out of the loop's queue until `let_run`, or until it is cancelled.
  void start_held(const char* operation);
  /// Does nothing unless the task is held. Its loop only.
  void let_run() noexcept;

  /// Cancels the task and waits for it, shielded.
  void join() noexcept;

  ext::Label label() const noexcept override;

 protected:
  explicit TaskCore(std::source_location origin) noexcept : Activity(origin), Runnable(&execute) {}
  ~TaskCore() = default;

  bool request_cancel() noexcept;
  virtual FutureCore& result() noexcept = 0;
  virtual void discard_result() noexcept = 0;

 private:
  static void execute(ext::Runnable& self) noexcept;
  static void bind_and_execute(ext::Runnable& self) noexcept;
  static void move_to_background(ext::Runnable& self) noexcept;
  template <class Body>
  void run_to_end(Body body) noexcept;
  bool awaits_stack() const noexcept { return options_ && options_->await_stack; }
  bool has_stack() const noexcept;
  void fail_without_stack() noexcept;
  void retry_later() noexcept;
  void withdraw() noexcept final { let_run(); }

  std::unique_ptr<TaskOptions> options_;  ///< Null for the defaults.
};

template <class T>
class TaskValue : public FutureValue<T>, public TaskCore {
 public:
  explicit TaskValue(std::source_location origin) noexcept : FutureValue<T>(2), TaskCore(origin) {}
  ~TaskValue() override { this->report_unread(this); }

  bool cancel() noexcept final { return request_cancel(); }
  const ext::Work* producer() const noexcept final { return this; }

 private:
  bool given_by_caller() const noexcept final { return is_caller(); }
  FutureCore& result() noexcept final { return *this; }
  void discard_result() noexcept final { this->slot.clear(); }
};

/// A task returns by value, because a reference could outlive the function's captures.
template <class F>
using TaskResult = std::remove_cvref_t<std::invoke_result_t<std::decay_t<F>&>>;

template <class F, template <class> class Base>
class TaskFor final : public WithFunction<Base<TaskResult<F>>, F> {
 public:
  using WithFunction<Base<TaskResult<F>>, F>::WithFunction;

 private:
  void invoke() override { this->slot.fill(this->function_); }
};

}  // namespace weft::detail
