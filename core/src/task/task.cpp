#include <weft/task.hpp>

#include <weft/ext/coroutine.hpp>

#include "loop/loop.hpp"
#include "runtime/options.hpp"

namespace weft::detail {

void TaskCore::set_options(TaskOptions&& options) {
  if (options.stack_size != 0) checked_stack_size(options.stack_size);
  if (!options.name.empty() || options.stack_size != 0)
    options_ = std::make_unique<TaskOptions>(std::move(options));
}

void TaskCore::start_here() {
  enlist("spawn");
  loop().make_ready(*this);
}

// A held task is the one that has no function to be run by.
void TaskCore::start_held(const char* operation) {
  enlist(operation);
  run = nullptr;
}

void TaskCore::let_run() noexcept {
  if (run != nullptr) return;
  run = &execute;
  loop().make_ready(*this);
}

void TaskCore::start_on(ext::Loop& loop) noexcept {
  run = &arrive;
  ext::post(loop, *this);
}

void TaskCore::start_anywhere(ext::Loop& near) noexcept {
  run = &arrive;
  ext::schedule_stealable(near, *this);
}

bool TaskCore::request_cancel() noexcept {
  if (result().done()) return false;
  // Once it ends, another thread may drop the caller's handle.
  const auto kept = ext::Ref<FutureCore>::share(&result());
  stop();
  visit();
  return true;
}

void TaskCore::join() noexcept {
  // A task that drops its own handle cannot wait for itself.
  if (!is_caller() && request_cancel()) result().wait_shielded();
}

ext::Label TaskCore::label() const noexcept {
  return options_ && !options_->name.empty() ? ext::Label{"task", options_->name} : label_as("task");
}

void TaskCore::arrive(ext::Runnable& self) noexcept {
  static_cast<TaskCore&>(self).enlist_as_guest();
  execute(self);
}

void TaskCore::execute(ext::Runnable& self) noexcept {
  auto& task = static_cast<TaskCore&>(self);
  FutureCore& result = task.result();
  FutureState outcome = FutureState::cancelled;
  std::exception_ptr error;
  {
    const Running running(task);
    try {
      if (!task.stopped()) {
        // Refused now, it cannot come to a join with no stack to wait with, which could only abort.
        if (!local.loop->prepare_to_park(false)) [[unlikely]]
          throw_no_stack();
        if (task.options_ && task.options_->stack_size != 0) [[unlikely]] {
          const auto body = [&task] { task.invoke(); };
          ext::Coroutine(body, task.options_->stack_size).resume();
        } else {
          task.invoke();
        }
        outcome = FutureState::finished;
      }
    } catch (const Cancelled&) {  // NOLINT(bugprone-empty-catch): the outcome says so
    } catch (...) {
      error = std::current_exception();
    }
    task.discard();
    // Nobody will read it, and its destructor is users' code too.
    if (result.unique()) task.discard_result();
  }
  task.retire();
  result.publish_and_release(outcome, std::move(error));
}

}  // namespace weft::detail
