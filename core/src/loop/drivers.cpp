// A loop's thread, and the fibers that drive it.
#include <cstdio>
#include <cstdlib>
#include <system_error>

#include <weft/context.hpp>

#include "fiber/overflow.hpp"
#include "loop/loop.hpp"
#include "loop/scheduler.hpp"
#include "support/bias.hpp"
#include "support/pool.hpp"

namespace weft::ext {

using detail::Fiber;
using detail::local;

Loop::Loop(detail::Scheduler& scheduler, std::size_t index)
    : scheduler_(scheduler),
      index_(index),
      may_wake_thief_(scheduler.options().loops > 1),
      stacks_(scheduler.options().stack_size, scheduler.shared_stacks()) {
  trim_alarm_.set_referenced(false);
}

Loop::~Loop() {
  while (Fiber* driver = drivers_.pop_front()) delete driver;
}

void Loop::run() noexcept {
  // A simulation's timers must not depend on the state of the allocator.
  const detail::BlockCache cache([]() noexcept {
    if (local.loop != nullptr && detail::real_threads()) local.loop->plan_trim();
  });
  const detail::BiasSlot slot;
  detail::report_overflows();
  Fiber own_stack;
  Fiber* const outer_fiber = local.fiber;  // A simulated thread is a fiber already.
  RunContext* const outer_run_context = std::exchange(local.run_context, nullptr);
  thread_stack_ = local.fiber = outer_fiber != nullptr ? outer_fiber : &own_stack;
  local.loop = this;
  local.runtime = &scheduler_;
  budget_floor_.store(&local.budget_floor, std::memory_order_release);
  probe_.begin();

  add_driver(true);
  idle_count_ = 0;
  std::exchange(idle_, nullptr)->enter();

  inbox_.await_wakers();
  io_poller_.reset();
  trim_alarm_.disarm();
  waits_.disarm();
  local.loop = nullptr;
  local.runtime = local.layer_state = nullptr;
  local.fiber = outer_fiber;
  local.run_context = outer_run_context;
  local.budget = 0;
  local.inspected.store(false, std::memory_order_relaxed);
  local.budget_floor.store(0, std::memory_order_relaxed);
  detail::flush_spare_context();
  thread_stack_ = nullptr;
}

bool Loop::add_driver(bool urgent) noexcept {
  std::unique_ptr<Fiber> driver;
  try {
    driver = stacks_.take();
  } catch (const std::exception& error) {
    if (!urgent) return false;
    driver = stacks_.take_reserved();
    if (!driver) {
      static_cast<void>(std::fprintf(stderr, "weft: %s\n", error.what()));
      std::abort();
    }
  }
  driver->prepare(&drive, this);
  driver->next = std::exchange(idle_, driver.get());
  ++idle_count_;
  const std::lock_guard lock(probe_.mutex());
  probe_.count_stacks(1);
  drivers_.push_back(*driver.release());
  return true;
}

void Loop::release_driver() noexcept {
  std::unique_ptr<Fiber> driver(std::exchange(idle_, static_cast<Fiber*>(idle_->next)));
  --idle_count_;
  const std::lock_guard lock(probe_.mutex());
  probe_.count_stacks(-1);
  driver->unlink();
  stacks_.give(std::move(driver));
}

void Loop::plan_trim() noexcept {
  if (!trim_alarm_.armed()) trim_alarm_.arm(now() + std::chrono::seconds(1));
}

// Gives back the memory of a burst, a little in each turn.
void Loop::trim(Alarm& alarm) noexcept {
  constexpr int stacks_per_turn = 256;
  Loop& loop = *local.loop;
  for (int i = 0; loop.idle_count_ > idle_drivers_kept; ++i) {
    if (i == stacks_per_turn) return alarm.arm(now());
    loop.release_driver();
  }
  if (detail::real_threads() && detail::BlockCache::trim()) alarm.arm(now());
}

// The inspector of a stuck loop calls this while those fields change, so each is read once.
void Loop::each_parked(FunctionRef<void(const Fiber&, const RunContext&)> visit) {
  const auto once = [](const auto& field) { return __atomic_load_n(&field, __ATOMIC_RELAXED); };
  for (const Fiber& driver : drivers_) {
    const Fiber* innermost = &driver;
    while (const Fiber* const inner = once(innermost->inner)) innermost = inner;
    if (const RunContext* const run_context = once(innermost->parked)) visit(*innermost, *run_context);
  }
}

}  // namespace weft::ext
