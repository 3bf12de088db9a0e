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
  const auto kept =
      ext::Ref<Activity>::share(this);  // Once it ends, another thread may drop the caller's handle.
  stop();
  visit([](Activity& self) noexcept { self.abort(); });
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
  FutureState outcome = FutureState::cancelled;
  std::exception_ptr error;
  {
    const Running running(task);
    try {
      if (!task.stopped()) {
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
  }
  error ? task.result().publish(std::move(error)) : task.result().publish(outcome);
  task.retire();
  task.release();
}

}  // namespace weft::detail
