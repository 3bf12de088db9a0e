#include <weft/task.hpp>

#include <weft/ext/alarm.hpp>
#include <weft/ext/coroutine.hpp>

#include "config/options.hpp"
#include "loop/loop.hpp"

namespace weft::detail {

void TaskCore::set_options(TaskOptions&& options) {
  if (options.priority) set_priority(*options.priority);
  if (options.stack_size != 0) checked_stack_size(options.stack_size);
  if (!options.name.empty() || options.stack_size != 0 || options.await_stack)
    options_ = std::make_unique<TaskOptions>(std::move(options));
}

// A join cannot fail, so code that has no stack to wait with must never reach one. A task that would start
// without a spare stack therefore fails, and a task that such code spawns fails at once.
inline bool TaskCore::has_stack() const noexcept {
  return local.loop == nullptr || local.loop->prepare_to_park(false) || awaits_stack();
}

void TaskCore::start_here() {
  bind_to_caller("spawn");
  has_stack() ? loop().make_ready(*this, priority()) : fail_without_stack();
}

// A null `run` marks the task as held.
void TaskCore::start_held(const char* operation) {
  ext::require_loop(operation);
  ext::require_stack();
  bind_to_caller(operation);
  run = nullptr;
}

void TaskCore::let_run() noexcept {
  if (run != nullptr) return;
  run = &execute;
  loop().make_ready(*this, priority());
}

void TaskCore::start_on(ext::Loop& loop) noexcept {
  if (!has_stack()) return bind_to_loop(), fail_without_stack();
  run = priority() == Priority::normal ? &bind_and_execute : &move_to_background;
  ext::post(loop, *this);
}

void TaskCore::start_anywhere(ext::Loop& near) noexcept {
  if (!has_stack()) return bind_to_loop(), fail_without_stack();
  run = &bind_and_execute;
  ext::schedule_stealable(
      near, *this,
      priority() == Priority::normal ? ext::QueuePosition::next : ext::QueuePosition::background);
}

bool TaskCore::request_cancel() noexcept {
  if (result().done()) return false;
  // Once it ends, another thread may drop the caller's handle.
  const auto kept = ext::Ref<FutureCore>::share(&result());
  stop();
  signal_loop();
  return true;
}

void TaskCore::join() noexcept {
  // A task that drops its own handle cannot wait for itself.
  if (!is_caller() && request_cancel()) result().wait_shielded();
}

ext::Label TaskCore::label() const noexcept {
  return options_ && !options_->name.empty() ? ext::Label{"task", options_->name} : label_as("task");
}

void TaskCore::bind_and_execute(ext::Runnable& self) noexcept {
  static_cast<TaskCore&>(self).bind_to_loop();
  execute(self);
}

void TaskCore::move_to_background(ext::Runnable& self) noexcept {
  self.run = &bind_and_execute;
  ext::schedule(self, ext::Queue::background);
}

template <class Body>
[[gnu::always_inline]] inline void TaskCore::run_to_end(Body body) noexcept {
  FutureCore& future = result();
  FutureState outcome = FutureState::cancelled;
  std::exception_ptr error;
  {
    const Running running(*this);
    try {
      if (!stopped()) {
        body();
        outcome = FutureState::finished;
      }
    } catch (const Cancelled&) {  // NOLINT(bugprone-empty-catch): the outcome says so
    } catch (...) {
      error = std::current_exception();
    }
    discard();
    // Nobody will read it, and its destructor is users' code too.
    if (future.unique()) discard_result();
  }
  unbind();
  future.publish_and_release(outcome, std::move(error));
}

void TaskCore::execute(ext::Runnable& self) noexcept {
  auto& task = static_cast<TaskCore&>(self);
  if (!local.loop->prepare_to_park(false)) [[unlikely]]
    return task.awaits_stack() && !task.stopped() ? task.retry_later() : task.fail_without_stack();
  task.run_to_end([&task] {
    if (task.options_ && task.options_->stack_size != 0) [[unlikely]] {
      const auto body = [&task] { task.invoke(); };
      ext::Coroutine(body, task.options_->stack_size).resume();
    } else {
      task.invoke();
    }
  });
}

void TaskCore::fail_without_stack() noexcept {
  run_to_end([] { throw_no_stack(); });
}

// No event says that a stack can be mapped again.
void TaskCore::retry_later() noexcept {
  struct Retry final : ext::Alarm, ext::Pooled {
    explicit Retry(TaskCore& its_task) noexcept : Alarm(&fire), task(its_task) {
      set_referenced(false);  // Only the end of the runtime may free the stacks.
    }
    static void fire(Alarm& self) noexcept {
      TaskCore& due = std::unique_ptr<Retry>(static_cast<Retry*>(&self))->task;
      due.run = &execute;
      due.loop().make_ready(due, due.priority());
    }
    TaskCore& task;
  };
  (new Retry(*this))->arm(now() + std::chrono::milliseconds(10));
}

}  // namespace weft::detail
