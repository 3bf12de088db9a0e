// Every way in which code is suspended.
#include <weft/waiter.hpp>

#include <algorithm>
#include <optional>
#include <stdexcept>

#include <weft/errors.hpp>
#include <weft/ext/alarm.hpp>
#include <weft/offload.hpp>
#include <weft/task.hpp>

#include "loop/park.hpp"
#include "support/host.hpp"

namespace weft {

using detail::local;
using detail::throw_no_stack;

namespace {

// The bits of `Waiter::signal_`. The last two are used off a loop alone.
constexpr std::uint32_t woken = 1;
constexpr std::uint32_t stop_requested = 2;
constexpr std::uint32_t sleeping = 4;

[[noreturn]] void throw_forbidden() { throw std::logic_error("a waiting function was called inside NoWait"); }

void throw_if_interrupted(ext::RunContext* run_context) {
  if (run_context == nullptr || !run_context->interrupted()) [[likely]]
    return;
  if (run_context->forbidden()) throw_forbidden();
  run_context->throw_cancelled();
}

/// False if there is no stack to wait with.
[[gnu::always_inline]] inline bool requeue(ext::Loop& loop) noexcept {
  if (!loop.prepare_to_park(false)) [[unlikely]]
    return false;
  loop.make_ready(*local.fiber, ext::RunContext::current_priority());
  loop.park();
  return true;
}

}  // namespace

// A cancellation or deadline that comes during this checkpoint is left for the next, so that a value that is
// ready wins.
void detail::checkpoint_slow(bool must_yield) {
  ext::RunContext* const run_context = local.run_context;
  if (local.loop != nullptr) {
    throw_if_interrupted(run_context);
    if (must_yield || !local.loop->renew_budget(0)) ext::force_yield();
    return;
  }
  local.budget = 0;
  interleave();
  if (run_context == nullptr) return;
  run_context->notice_stop();
  throw_if_interrupted(run_context);
  run_context->notice_deadlines();
}

void ext::force_yield() noexcept {
  if (local.loop != nullptr && requeue(*local.loop)) local.loop->drop_reserve();
}

void yield() {
  if (local.loop == nullptr) [[unlikely]] {
    checkpoint();
    return detail::yield_thread();
  }
  ext::RunContext* const run_context = local.run_context;
  throw_if_interrupted(run_context);
  if (!requeue(*local.loop)) throw_no_stack();
  throw_if_interrupted(run_context);
}

void Waiter::wake() noexcept {
  if (loop_ == nullptr) return signal_thread(woken);
  if (loop_ == local.loop) return wake_here();
  if (local.loop != nullptr) local.loop->expect_answer(loop_);
  loop_->inbox().post(*this);
}

void Waiter::wake_here() noexcept {
  signal_.store(woken, std::memory_order_relaxed);
  if (detail::Fiber* const fiber = std::exchange(fiber_, nullptr)) loop_->make_ready(*fiber, fiber->priority);
}

void Waiter::interrupt(Reason reason) noexcept {
  detail::Fiber* const fiber = std::exchange(fiber_, nullptr);
  if (fiber == nullptr) return;
  reason_ = reason;
  loop_->make_ready(*fiber, fiber->priority);
}

void Waiter::expire() noexcept {
  loop_ != nullptr ? interrupt(Reason::expired) : signal_thread(stop_requested);
}

bool Waiter::is_woken() const noexcept { return (signal_.load(std::memory_order_acquire) & woken) != 0; }

bool Waiter::suspend() noexcept {
  if (loop_ == nullptr) [[unlikely]]
    return block_thread(never);
  if (signal_.load(std::memory_order_relaxed) == woken) return true;
  ext::RunContext* const run_context = local.run_context;
  if (run_context != nullptr && run_context->interrupted()) [[unlikely]] {
    reason_ = run_context->forbidden() ? Reason::forbidden : Reason::cancelled;
    return false;
  }
  if (!loop_->prepare_to_park(false)) [[unlikely]] {
    reason_ = Reason::no_stack;
    return false;
  }
  fiber_ = local.fiber;
  fiber_->priority = ext::RunContext::current_priority();
  fiber_->parked_since = loop_->probe().recently();
  if (run_context != nullptr) run_context->interruptible_ = this;
  loop_->park();
  if (run_context != nullptr) run_context->interruptible_ = nullptr;
  return signal_.load(std::memory_order_relaxed) == woken;
}

bool Waiter::suspend_until(TimePoint deadline) noexcept {
  if (loop_ == nullptr) return block_thread(deadline);
  struct Limit : ext::Alarm {
    explicit Limit(Waiter& limited) noexcept
        : Alarm([](Alarm& self) noexcept { static_cast<Limit&>(self).waiter.interrupt(Reason::expired); }),
          waiter(limited) {}
    Waiter& waiter;
  } limit(*this);
  if (deadline != never) limit.arm(deadline);
  return suspend();
}

void Waiter::park_shielded() noexcept {
  if (loop_ == nullptr) return sleep_thread(never, woken);
  if (signal_.load(std::memory_order_relaxed) == woken) return;
  loop_->prepare_to_park(true);
  fiber_ = local.fiber;
  fiber_->priority = ext::RunContext::current_priority();
  fiber_->parked_since = loop_->probe().recently();
  fiber_->shielded = this;
  loop_->park();
  local.fiber->shielded = nullptr;
}

// For a caller with no stack to park on. A waiter that cannot be withdrawn is nearly always being woken by
// another thread, so a short spin saves one of the reserve stacks.
void Waiter::await_in_place() noexcept {
  detail::back_off_for(std::chrono::milliseconds(20), [this] {
    loop_->empty_inbox();
    return signal_.load(std::memory_order_relaxed) == woken;
  });
}

bool Waiter::give_up(bool withdrawn) {
  if (!withdrawn) {
    if (reason_ == Reason::no_stack) await_in_place();
    park_shielded();
    return true;
  }
  if (reason_ == Reason::expired) return false;
  if (reason_ == Reason::forbidden) throw_forbidden();
  if (reason_ == Reason::no_stack) throw_no_stack();
  local.run_context->throw_cancelled();
}

// Release, paired with the acquires in `sleep_thread`.
void Waiter::signal_thread(std::uint32_t bit) noexcept {
  if ((signal_.fetch_or(bit, std::memory_order_release) & sleeping) != 0) detail::futex_wake(signal_);
}

void Waiter::sleep_thread(TimePoint deadline, std::uint32_t awaited) noexcept {
  std::uint32_t seen = signal_.fetch_or(sleeping, std::memory_order_acquire) | sleeping;
  while ((seen & awaited) == 0 && (deadline == never || now() < deadline)) {
    const detail::JobWait waiting;
    detail::futex_wait(signal_, seen, deadline);
    seen = signal_.load(std::memory_order_acquire);
  }
}

bool Waiter::block_thread(TimePoint deadline) noexcept {
  ext::RunContext* const run_context = local.run_context;
  if (run_context == nullptr) {
    sleep_thread(deadline, woken);
  } else if (!run_context->interrupted()) {
    const auto on_stop = [this] { signal_thread(stop_requested); };
    std::optional<std::stop_callback<decltype(on_stop)>> listening;
    if (run_context->stop_token() != nullptr && !run_context->shielded())
      listening.emplace(*run_context->stop_token(), on_stop);
    sleep_thread(std::min(deadline, run_context->deadline()), woken | stop_requested);
    run_context->notice_stop();
    if (run_context->deadline() <= deadline) run_context->notice_deadlines();
  }
  if (run_context == nullptr || !run_context->interrupted()) {
    reason_ = Reason::expired;
  } else {
    reason_ = run_context->forbidden() ? Reason::forbidden : Reason::cancelled;
  }
  return is_woken();
}

void sleep_until(TimePoint deadline) {
  checkpoint();
  Waiter waiter({deadline != never ? "the end of a sleep" : "its cancellation"});
  static_cast<void>(waiter.park_until(deadline, [] { return true; }));
}

void sleep_for(Delay delay) {
  if (delay.length().count() == 0) return yield();
  sleep_until(delay.from_now());
}

}  // namespace weft
