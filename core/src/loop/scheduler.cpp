#include "loop/scheduler.hpp"

#include <algorithm>

#include "config/options.hpp"
#include "loop/loop.hpp"
#include "support/bias.hpp"

namespace weft::detail {

Scheduler::Scheduler(const Options& options)
    : options_(options), spinning_pays_(real_threads() && allowed_cores() > 1), sleepers_(options.loops) {
  prepare_biased_locks();
  for (std::size_t index = 0; index < options.loops; ++index) {
    loops_.push_back(std::make_unique<ext::Loop>(*this, index));
  }
}

Scheduler::~Scheduler() = default;

bool Scheduler::wake_thief(ext::Loop& victim) noexcept {
  return sleepers_.any_of(victim.index(),
                          [&](std::size_t index) { return loops_[index]->request_steal(victim); });
}

bool Scheduler::has_sleeper(const ext::Loop& asker) noexcept {
  return sleepers_.any_of(asker.index(), [&](std::size_t index) { return loops_[index]->inbox().asleep(); });
}

bool Scheduler::begin_search() noexcept {
  const std::size_t most = (loops_.size() + 1) / 2;
  std::size_t seen = searchers_.load(std::memory_order_relaxed);
  while (seen < most && !searchers_.compare_exchange_weak(seen, seen + 1, std::memory_order_relaxed)) {
  }
  return seen < most;
}

// Each thread injects into a different loop, so that many threads do not contend for one lock.
void Scheduler::inject(const ext::Loop& near, ext::Runnable& work, Priority priority) noexcept {
  Fifo one;
  one.push(work);
  loops_[(near.index() + ext::thread_number()) % loops_.size()]->inject(one, priority);
}

void Scheduler::request_quiet(Quiet quiet, ext::Runnable& signal) noexcept {
  const std::lock_guard lock(mutex_);
  quiet_ = quiet;
  quiet_signal_ = &signal;
  quiet_wanted_.store(true);
  // Those that fell asleep before this are not counted yet.
  for (const auto& loop : loops_) loop->inbox().wake_if_asleep();
}

bool Scheduler::withdraw_quiet() noexcept {
  const std::lock_guard lock(mutex_);
  return quiet_wanted_.exchange(false);
}

// While all loops sleep and the mutex is held, none can run. A loop whose mark is gone has been sent work,
// and will call this again when it next sleeps.
void Scheduler::signal_if_quiet() noexcept {
  if (!quiet_wanted_ || resting_ != loops_.size()) return;
  if (quiet_ == Quiet::unreferenced && resting_referenced_ != 0) return;
  const auto quiet = [](const auto& loop) { return loop->inbox().asleep() && !loop->has_injected(); };
  if (!std::ranges::all_of(loops_, quiet)) return;
  quiet_wanted_.store(false);
  loops_.front()->inbox().post(*quiet_signal_);
}

Scheduler::Sleeper::Sleeper(ext::Loop& loop, bool referenced) noexcept
    : scheduler_(loop.scheduler()), resting_(scheduler_.quiet_wanted_.load()), referenced_(referenced) {
  scheduler_.sleepers_.add(loop.index());
  if (!resting_) return;
  const std::lock_guard lock(scheduler_.mutex_);
  ++scheduler_.resting_;
  scheduler_.resting_referenced_ += referenced_ ? 1 : 0;
  scheduler_.signal_if_quiet();
}

Scheduler::Sleeper::~Sleeper() {
  if (!resting_) return;
  const std::lock_guard lock(scheduler_.mutex_);
  --scheduler_.resting_;
  scheduler_.resting_referenced_ -= referenced_ ? 1 : 0;
}

}  // namespace weft::detail
