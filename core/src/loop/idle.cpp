// What a loop does when it may have nothing to do: steal, spin or sleep.
#include "loop/loop.hpp"
#include "loop/scheduler.hpp"
#include "support/bias.hpp"

namespace weft::ext {

namespace tuning = detail::tuning;

void Loop::poll() noexcept {
  probe_.between_turns();
  detail::acknowledge_revocation();
  while (stacks_.reserve_is_short() && idle_ != nullptr) release_driver();
  if (steal_request_.load(std::memory_order_relaxed) != nullptr && has_work()) answer_steal_request();
  // Background work comes after what other loops have left waiting.
  if (has_work() || search() || queue_.has_background()) {
    poller_->poll(Poller::at_once);
  } else {
    sleep();
  }
  if (has_injected()) take_injected(*this);
}

bool Loop::has_work() const noexcept {
  return queue_.has_normal() || !inbox_.empty() || !io_.empty() || !immediates_.empty() ||
         !closing_.empty() || !flushes_.empty() || has_injected();
}

/// Calls `accept` with a few of the other loops, and returns the first that it accepts, or null. They are the
/// next ones each time, so the cost does not grow with the number of loops.
Loop* Loop::scan_peers(FunctionRef<bool(Loop&)> accept) noexcept {
  const auto& loops = scheduler_.loops();
  const std::size_t others = loops.size() - 1;
  for (std::size_t left = std::min(others, tuning::loops_scanned); left > 0; --left) {
    Loop& other = *loops[(index_ + 1 + scanned_++ % others) % loops.size()];
    if (accept(other)) return &other;
  }
  return nullptr;
}

/// The kernel often wakes a loop on its waker's CPU. Spinning there would only delay the thread that it waits
/// for.
bool Loop::shares_its_cpu() noexcept {
  const int cpu = detail::current_cpu();
  if (cpu != cpu_) cpu_ = cpu;
  const auto here = [cpu](Loop& other) { return other.cpu_ == cpu && !other.inbox_.asleep(); };
  return cpu >= 0 && ((last_woken_ != nullptr && here(*last_woken_)) || scan_peers(here) != nullptr);
}

Loop* Loop::find_victim() noexcept {
  const Priority lowest = queue_.has_background() ? Priority::normal : Priority::background;
  const auto has_surplus = [&](Loop& other) { return &other != this && other.wants_thief(lowest); };
  if (steal_request_.load(std::memory_order_relaxed) != nullptr) {
    Loop* const caller = steal_request_.exchange(nullptr, std::memory_order_relaxed);
    if (has_surplus(*caller)) return caller;
  }
  return victim_ != nullptr && has_surplus(*victim_) ? victim_ : scan_peers(has_surplus);
}

/// Spins for a few microseconds if that is likely to pay, and tries to steal. False if it is time to sleep.
bool Loop::search() noexcept {
  if (std::exchange(crossed_threads_, false) && !queue_.has_background() && scheduler_.spinning_pays() &&
      !shares_its_cpu())
    spin_until_ = now() + tuning::longest_spin;
  Loop* victim = find_victim();
  if (victim != nullptr && !scheduler_.begin_search()) victim = nullptr;
  if (victim == nullptr && spin_until_ == TimePoint{}) return false;

  const detail::RunQueue::Mark mark = victim != nullptr ? victim->queue_.mark() : detail::RunQueue::Mark{};
  const auto called = [this] {
    detail::acknowledge_revocation();
    return !inbox_.empty() || has_injected();
  };
  detail::spin_for(tuning::steal_delay, called);
  const bool found = called() || (victim != nullptr && steal_from(*victim, mark));
  if (victim != nullptr) scheduler_.end_search();
  if (found || now() < spin_until_) return true;
  spin_until_ = {};
  return false;
}

void Loop::sleep() noexcept {
  // A cycle that has not been found yet must not pass for a runtime with nothing left to do.
  if (references_ == 0 && waits_.pending() && scheduler_.wants_quiet()) [[unlikely]] {
    waits_.review_now();
    return poller_->poll(Poller::at_once);
  }
  if (monitored_.load(std::memory_order_relaxed)) {
    queue_.shrink();
    monitored_.store(false);
  }
  detail::give_up_biases();
  if (!inbox_.try_sleep(*poller_)) return poller_->poll(Poller::at_once);
  probe_.fall_asleep();
  {
    const detail::Scheduler::Sleeper sleeper(*this, references_ != 0 || waits_.pending());
    // An injector that came just now has set `monitored_` again, even if a thief has since taken its work.
    poller_->poll(has_injected() || monitored_.load() ? Poller::at_once : wheel_.next_deadline());
  }
  inbox_.end_sleep();
  probe_.end_sleep();
  if (const int cpu = detail::current_cpu(); cpu != cpu_) cpu_ = cpu;
}

Poller& Loop::use_poller(std::unique_ptr<Poller> (*make)(PollerKind)) {
  if (!io_poller_) {
    io_poller_ = make(scheduler_.options().poller);
    poller_ = io_poller_.get();
  }
  return *io_poller_;
}

}  // namespace weft::ext
