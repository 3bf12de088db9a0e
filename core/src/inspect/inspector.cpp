// The gdb script starts from this file's variables, and needs its types. So it has debug information in
// every build.
#include "inspect/inspector.hpp"

#include <exception>
#include <thread>

#include <weft/detail/callback.hpp>
#include <weft/task.hpp>
#include <weft/waiter.hpp>

#include "inspect/unwind.hpp"
#include "loop/loop.hpp"
#include "runtime/instance.hpp"
#include "support/signals.hpp"

extern "C" {
/// The running runtimes. Under `list_mutex`, as is the next.
constinit weft::detail::Inspector* weft_oldest_runtime = nullptr;
constinit weft::detail::SavedLayout weft_saved_layout;
/// These are only for their types.
constinit weft::detail::TaskCore* weft_task_type = nullptr;
constinit weft::detail::NamedWork* weft_named_work_type = nullptr;
}

namespace weft::detail {

namespace {
constinit std::mutex list_mutex;
}

Inspector::Inspector(Instance& instance) : instance_(instance), watchdog_(instance) {}

void Inspector::open() noexcept {
  if (simulation != nullptr) return;
  const std::lock_guard lock(list_mutex);
  weft_saved_layout = SavedLayout::measure();
  Inspector** link = &weft_oldest_runtime;
  while (*link != nullptr) link = &(*link)->younger_;
  *link = this;
}

void Inspector::close() noexcept {
  watchdog_.stop();
  std::unique_lock lock(list_mutex);
  closing_.store(true, std::memory_order_relaxed);
  Inspector** link = &weft_oldest_runtime;
  while (*link != nullptr && *link != this) link = &(*link)->younger_;
  if (*link == nullptr) return;
  *link = younger_;
  while (holds_ != 0) {
    lock.unlock();
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
    lock.lock();
  }
}

Inspector::Hold::Hold() noexcept {
  const std::lock_guard lock(list_mutex);
  if (local.loop != nullptr) {
    inspector_ = &Instance::of(*local.loop).inspector();
  } else if (simulation == nullptr) {
    inspector_ = weft_oldest_runtime;
    for (Inspector* other = inspector_; other != nullptr; other = other->younger_) {
      if (other->instance_.runs_caller()) inspector_ = other;
    }
  }
  if (inspector_ != nullptr) ++inspector_->holds_;
}

Inspector::Hold::~Hold() {
  const std::lock_guard lock(list_mutex);
  if (inspector_ != nullptr) --inspector_->holds_;
}

void aside(ext::FunctionRef<void(const std::atomic<bool>&)> function) {
  checkpoint();
  std::atomic<bool> hurry{false};
  if (local.loop == nullptr || simulation != nullptr) {
    const FaultsUnblocked unblocked;
    function(hurry);
    return checkpoint();
  }

  ext::require_stack();
  std::exception_ptr error;
  Waiter waiter({"an inspection"});
  std::optional<Thread> thread;
  {
    const SignalsBlocked blocked;
    thread.emplace("weft-inspect", [&] {
      try {
        const FaultsUnblocked unblocked;
        function(hurry);
      } catch (...) {
        error = std::current_exception();
      }
      waiter.wake();
    });
  }
  const ext::LoopReference alive;
  waiter.park([&] {
    hurry = this_task::cancelled();
    return false;
  });
  thread.reset();
  if (hurry) throw Cancelled{};
  if (error) std::rethrow_exception(error);
}

}  // namespace weft::detail
