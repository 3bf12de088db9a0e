#include <weft/runtime.hpp>

#include <mutex>
#include <optional>

#include <weft/future.hpp>

#include "runtime/instance.hpp"

namespace weft {

struct Runtime::State {
  explicit State(const Options& options) : instance(options) {}

  detail::Instance instance;
  Promise<> started;
  Promise<> closed;
  Promise<> ended;
  std::mutex mutex;  ///< Held while a task is admitted, so none comes in after the runtime has begun to end.
  bool open = true;
  std::optional<detail::Thread> thread;
};

Runtime::Runtime(const Options& options) : state_(std::make_unique<State>(options)) {
  state_->thread.emplace("weft-loop", [&state = *state_] {
    try {
      state.instance.run([&] {
        state.started.set_value();
        state.closed.future().get();
      });
    } catch (...) {
      state.started.set_exception(std::current_exception());
    }
    state.ended.set_value();
  });
  shield([this] { state_->started.future().get(); });
}

Runtime::~Runtime() { shutdown(std::chrono::seconds(0)); }

void Runtime::admit(detail::TaskCore& task) {
  const std::lock_guard lock(state_->mutex);
  if (!state_->open) throw RuntimeStopped();
  task.start_anywhere(*state_->instance.loops().front());
}

void Runtime::shutdown(Delay grace) noexcept {
  {
    const std::lock_guard lock(state_->mutex);
    state_->open = false;
  }
  state_->closed.set_value();
  state_->instance.end_by(grace.from_now());
  // The end waits for the caller, so the caller cannot wait for the end.
  if (state_->instance.runs_caller()) return;
  state_->ended.future().shared_state().wait_shielded();
}

}  // namespace weft
