// The gdb script starts from this file's variables, and needs its types. So it has debug information in
// every build.
#include "runtime/inspector.hpp"

#include <exception>
#include <thread>

#include <weft/detail/callback.hpp>
#include <weft/ext/auxiliary_runtime.hpp>
#include <weft/task.hpp>
#include <weft/waiter.hpp>

#include "loop/loop.hpp"
#include "runtime/instance.hpp"
#include "sample/unwind.hpp"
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

void Inspector::open() noexcept {
  if (!real_threads()) return;
  const std::lock_guard lock(list_mutex);
  weft_saved_layout = SavedLayout::measure();
  Inspector** link = &weft_oldest_runtime;
  while (*link != nullptr) link = &(*link)->younger_;
  *link = this;
}

void Inspector::close() noexcept {
  std::unique_lock lock(list_mutex);
  closing_.store(true, std::memory_order_relaxed);
  Inspector** link = &weft_oldest_runtime;
  while (*link != nullptr && *link != this) link = &(*link)->younger_;
  if (*link == nullptr) return;
  *link = younger_;
  while (accesses_ != 0) {
    lock.unlock();
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
    lock.lock();
  }
}

void Inspector::mark_auxiliary() noexcept {
  const std::lock_guard lock(list_mutex);
  auxiliary_ = true;
}

Inspector::Access::Access() noexcept {
  const std::lock_guard lock(list_mutex);
  if (local.loop != nullptr) {
    inspector_ = &Instance::of(*local.loop).inspector();
  } else if (real_threads()) {
    for (Inspector* other = weft_oldest_runtime; other != nullptr; other = other->younger_) {
      if (other->instance_.runs_caller() || (inspector_ == nullptr && !other->auxiliary_)) inspector_ = other;
    }
  }
  if (inspector_ != nullptr) ++inspector_->accesses_;
}

Inspector::Access::~Access() {
  const std::lock_guard lock(list_mutex);
  if (inspector_ != nullptr) --inspector_->accesses_;
}

void run_off_loop(ext::FunctionRef<void(const std::atomic<bool>&)> function) {
  checkpoint();
  std::atomic<bool> cut_short{false};
  if (local.loop == nullptr || !real_threads()) {
    const FaultsUnblocked unblocked;
    function(cut_short);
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
        function(cut_short);
      } catch (...) {
        error = std::current_exception();
      }
      waiter.wake();
    });
  }
  const ext::LoopReference alive;
  waiter.park([&] {
    cut_short = this_task::cancelled();
    return false;
  });
  thread.reset();
  if (cut_short) throw Cancelled{};
  if (error) std::rethrow_exception(error);
}

}  // namespace weft::detail

void weft::ext::mark_runtime_auxiliary() {
  detail::Instance::of(require_loop("mark_runtime_auxiliary")).inspector().mark_auxiliary();
}
