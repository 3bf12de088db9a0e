#include "loop/scheduler.hpp"

#include <algorithm>

#include "loop/loop.hpp"
#include "runtime/options.hpp"
#include "support/bias.hpp"

namespace weft::detail {

Scheduler::Scheduler(const Options& options)
    : options_(options), spinning_pays_(simulation == nullptr && allowed_cores() > 1) {
  prepare_biased_locks();
  for (std::size_t index = 0; index < options.loops; ++index) {
    loops_.push_back(std::make_unique<ext::Loop>(*this, index));
  }
  allow_call_for_help();
}

Scheduler::~Scheduler() { monitor_.stop(); }

void Scheduler::wake_one() noexcept {
  static_cast<void>(std::ranges::any_of(loops_, [](const auto& loop) { return loop->inbox().nudge(); }));
}

void Scheduler::call_for_help() noexcept {
  // A simulation has no monitor, and leaves the ration to its seed.
  if (simulation != nullptr ? simulation->choose(2) == 0
                            : may_call_.exchange(false, std::memory_order_relaxed)) {
    wake_one();
  }
}

void Scheduler::inject(ext::Runnable& work) noexcept {
  const std::lock_guard lock(mutex_);
  injected_.push(work);
  if (!has_injected_.exchange(true)) wake_one();
}

void Scheduler::take_injected(ext::Loop& loop) noexcept {
  Fifo taken;
  {
    const std::lock_guard lock(mutex_);
    taken.append(injected_);
    has_injected_.store(false);
  }
  while (ext::Runnable* work = taken.pop()) loop.schedule_stealable(*work, ext::Turn::later);
  loop.expect_answer();
}

void Scheduler::request_quiet(Quiet quiet, ext::Runnable& signal) noexcept {
  const std::lock_guard lock(mutex_);
  quiet_ = quiet;
  quiet_signal_ = &signal;
  quiet_wanted_.store(true);
  // Those that fell asleep before this are not counted yet.
  for (const auto& loop : loops_) loop->inbox().nudge();
}

bool Scheduler::withdraw_quiet() noexcept {
  const std::lock_guard lock(mutex_);
  return quiet_wanted_.exchange(false);
}

// While all loops rest and the mutex is held, none can run. One whose mark is gone has been sent something,
// and will come through here again.
void Scheduler::signal_if_quiet() noexcept {
  if (!quiet_wanted_ || resting_ != loops_.size() || has_injected()) return;
  if (quiet_ == Quiet::unreferenced && resting_referenced_ != 0) return;
  if (!std::ranges::all_of(loops_, [](const auto& loop) { return loop->inbox().asleep(); })) return;
  quiet_wanted_.store(false);
  loops_.front()->inbox().post(*quiet_signal_);
}

Scheduler::Sleeper::Sleeper(Scheduler& scheduler, bool referenced) noexcept
    : scheduler_(scheduler), resting_(scheduler.quiet_wanted_.load()), referenced_(referenced) {
  scheduler.sleepers_.fetch_add(1, std::memory_order_relaxed);
  if (!resting_) return;
  const std::lock_guard lock(scheduler.mutex_);
  ++scheduler.resting_;
  scheduler.resting_referenced_ += referenced_ ? 1 : 0;
  scheduler.signal_if_quiet();
}

Scheduler::Sleeper::~Sleeper() {
  scheduler_.sleepers_.fetch_sub(1, std::memory_order_relaxed);
  if (!resting_) return;
  const std::lock_guard lock(scheduler_.mutex_);
  --scheduler_.resting_;
  scheduler_.resting_referenced_ -= referenced_ ? 1 : 0;
}

}  // namespace weft::detail
