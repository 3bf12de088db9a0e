// How a runtime ends.
#include <weft/future.hpp>
#include <weft/task.hpp>

#include "loop/loop.hpp"
#include "runtime/instance.hpp"

namespace weft {

namespace detail {

namespace {

void wait_for_ever() { sleep_until(never); }

/// Cancels and joins what belongs to the loop that it is posted to.
struct CancelRequest : ext::Runnable {
  CancelRequest() noexcept
      : Runnable([](Runnable& self) noexcept {
          auto& request = static_cast<CancelRequest&>(self);
          request.found = local.loop->has_children();
          local.loop->cancel_children();
          request.done.wake();
        }) {}
  Waiter done;
  bool found = false;
};

}  // namespace

void Instance::abort_at(TimePoint deadline) noexcept { abort_alarm_.arm(deadline); }

void Instance::end_by(TimePoint deadline) noexcept {
  const std::lock_guard lock(deadline_mutex_);
  if (deadline >= deadline_) return;
  deadline_ = deadline;
  if (!std::exchange(deadline_posted_, true)) loops().front()->inbox().post(deadline_signal_);
}

void Instance::take_deadline() noexcept {
  const std::lock_guard lock(deadline_mutex_);
  deadline_posted_ = false;
  if (deadline_ != too_late) abort_at(deadline_);
}

void Instance::abort() noexcept {
  orderly_ = false;
  if (abortable_ != nullptr) abortable_->cancel();
}

// Cleanup can start new work anywhere. So the runtime ends only after a round that began with every loop
// asleep, and found nothing to cancel or stop.
void Instance::shut_down() noexcept {
  constexpr std::chrono::milliseconds timeout(10);
  bool quiet = orderly_ && until_quiet(Quiet::unreferenced, never, [] { wait_for_ever(); });
  for (;;) {
    const bool had_tasks = cancel_all_tasks();
    const bool found = stop_services() || had_tasks;
    if (quiet && !found) return;
    quiet = !found && until_quiet(Quiet::asleep, now() + timeout, [] { wait_for_ever(); });
  }
}

// All at once, because a task's cleanup may wait for a task on another loop.
bool Instance::cancel_all_tasks() noexcept {
  std::vector<CancelRequest> requests(loops().size());
  for (const auto& loop : loops()) ext::post(*loop, requests[loop->index()]);
  bool found = false;
  for (CancelRequest& request : requests) {
    request.done.park_shielded();
    found = found || request.found;
  }
  return found;
}

bool Instance::stop_services() noexcept {
  bool found = false;
  for (ext::Service* service : newest_services()) found = service->stop(orderly_) || found;
  return found;
}

bool Instance::until_quiet(Quiet quiet, TimePoint deadline, ext::FunctionRef<void()> wait) {
  struct Signal : ext::Runnable {
    Signal(Instance& its_instance, Quiet quiet, TimePoint deadline) noexcept
        : Runnable([](Runnable& self) noexcept {
            auto& signal = static_cast<Signal&>(self);
            signal.came = true;
            signal.scope.cancel();
            signal.delivered.wake();
          }),
          instance(its_instance),
          scope(CancelScope::Kind::plain, deadline) {
      instance.abortable_ = &scope;
      instance.request_quiet(quiet, *this);
    }
    ~Signal() {
      instance.abortable_ = nullptr;
      if (!instance.withdraw_quiet()) delivered.park_shielded();
    }
    Instance& instance;
    CancelScope scope;
    Waiter delivered;
    bool came = false;
  } signal(*this, quiet, deadline);

  try {
    wait();
  } catch (const Cancelled&) {
    if (!signal.scope.absorbs()) throw;
  }
  return signal.came;
}

}  // namespace detail

bool ext::wait_unless_stuck(FunctionRef<void()> wait) {
  auto& instance = detail::Instance::of(require_loop("wait_unless_stuck"));
  bool finished = false;
  if (instance.orderly()) {
    instance.until_quiet(detail::Scheduler::Quiet::unreferenced, never, [&] {
      wait();
      finished = true;
    });
  }
  return finished;
}

}  // namespace weft
