// The poll: what a loop does when it may have nothing to do.
#include <stdexcept>

#include "loop/loop.hpp"
#include "loop/scheduler.hpp"

namespace weft::ext {

namespace {
using namespace std::chrono_literals;

/// Far longer than a loop takes to get to a message that it has just sent, and far shorter than a wake-up.
constexpr auto between_looks = 5us;

/// About what a sleep and a wake-up cost together.
constexpr auto longest_spin = 50us;
}  // namespace

void Loop::poll() noexcept {
  pulse_.between_turns();
  while (stacks_.reserve_is_short() && idle_ != nullptr) dismiss_driver();
  if (has_work() || scheduler_.has_injected() || search()) {
    poller_->poll(Poller::at_once);
  } else {
    sleep();
  }
  if (scheduler_.has_injected()) scheduler_.take_injected(*this);
}

bool Loop::has_work() const noexcept {
  return !ready_.empty() || !stealable_.empty() || !inbox_.empty() || !io_.empty() || !immediates_.empty() ||
         !closing_.empty() || !flushes_.empty();
}

/// The kernel often wakes a loop on its waker's CPU. To spin there only keeps the answer from coming.
bool Loop::shares_its_cpu() noexcept {
  const int cpu = detail::current_cpu();
  if (cpu != cpu_.load(std::memory_order_relaxed)) cpu_.store(cpu, std::memory_order_relaxed);
  for (const auto& other : scheduler_.loops()) {
    const bool here = cpu >= 0 && &*other != this && other->cpu_.load(std::memory_order_relaxed) == cpu;
    if (here && !other->inbox_.asleep()) return true;
  }
  return false;
}

bool Loop::worth_robbing(const Loop& victim) const noexcept {
  return victim.has_stealable() && tact_.allows(victim.pace_.load(std::memory_order_relaxed));
}

void Loop::review_loot() noexcept {
  if (victim_->pace_.load(std::memory_order_relaxed) == detail::Pace::slow || !tact_.regrets()) return;
  if (!restitution_.posted.exchange(true, std::memory_order_acquire)) victim_->inbox_.post(restitution_);
}

// The thief goes on running its queue meanwhile, so no work depends on this.
void Loop::take_back(Runnable& self) noexcept {
  constexpr int most_rounds = 16;
  auto& restitution = static_cast<Restitution&>(self);
  detail::RunQueue& loot = restitution.thief.stealable_;
  for (int round = 0; round < most_rounds; ++round) {
    if (!detail::local.loop->stealable_.steal_from(loot, loot.pushes())) break;
  }
  restitution.posted.store(false, std::memory_order_release);
}

/// Spins for a few microseconds if that is likely to pay, and tries to steal. False if it is time to sleep.
bool Loop::search() noexcept {
  if (std::exchange(victim_, nullptr) != nullptr) tact_.loot_ended();
  if (std::exchange(crossed_threads_, false) && scheduler_.spinning_pays() && !shares_its_cpu())
    spin_until_ = now() + longest_spin;
  const auto& loops = scheduler_.loops();
  bool promising = false;
  for (const auto& other : loops) {
    first_look_[other->index_] = other->stealable_.pushes();
    promising = promising || worth_robbing(*other);
  }
  if (!promising && spin_until_ == TimePoint{}) return false;

  detail::spin_for(between_looks, [this] { return !inbox_.empty(); });
  if (!inbox_.empty()) return true;
  for (std::size_t offset = 1; offset < loops.size(); ++offset) {
    Loop& victim = *loops[(index_ + offset) % loops.size()];
    if (worth_robbing(victim) && stealable_.steal_from(victim.stealable_, first_look_[victim.index_])) {
      crossed_threads_ = true;
      pulse_.count_steal();
      victim_ = &victim;
      tact_.loot_taken();
      scheduler_.allow_call_for_help();
      // One piece goes the usual way, which tells the monitor, and calls the next thief if there is more.
      if (Runnable* work = stealable_.pop())
        schedule_stealable(*work, has_stealable() ? Turn::next : Turn::handoff);
      return true;
    }
  }
  if (now() < spin_until_) return true;
  spin_until_ = {};
  return false;
}

void Loop::sleep() noexcept {
  if (watched_.load(std::memory_order_relaxed)) {
    stealable_.shrink();
    watched_.store(false, std::memory_order_relaxed);
  }
  if (!inbox_.try_sleep(*poller_)) return poller_->poll(Poller::at_once);
  pulse_.fall_asleep();
  {
    const detail::Scheduler::Sleeper sleeper(scheduler_, references_ != 0);
    poller_->poll(scheduler_.has_injected() ? Poller::at_once : wheel_.next_deadline());
  }
  inbox_.wake_up();
  pulse_.wake_up();
  cpu_.store(detail::current_cpu(), std::memory_order_relaxed);
}

Poller& Loop::use_poller(std::unique_ptr<Poller> (*make)(PollerKind)) {
  if (!io_poller_) {
    if (detail::simulation != nullptr) throw std::logic_error("a simulation cannot do real I/O");
    io_poller_ = make(scheduler_.options().poller);
    poller_ = io_poller_.get();
  }
  return *io_poller_;
}

}  // namespace weft::ext
