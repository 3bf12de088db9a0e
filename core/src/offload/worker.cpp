// A pool's thread: how it finds its next job, and when it spins, stands by or sleeps.
#include <algorithm>
#include <utility>

#include "offload/job.hpp"

namespace weft::detail {

namespace {
using namespace std::chrono_literals;

/// A job that is not much longer than its hand-over.
constexpr auto tiny_job = 1us;

/// The longest that a job waits for an idle thread when a stream of tiny ones turns slow.
constexpr auto standby = 250us;

/// How long no job must have started for a pool to grow past twice its size.
constexpr auto standstill = 1ms;

/// How long a spare thread sleeps before it ends.
constexpr auto spare_lifetime = 1s;

}  // namespace

void WorkerPool::work(bool spare) noexcept {
  if (!spare || !stay_in_reserve()) finish_waking();
  Worker worker(*this);
  while (Job* job = next_job(worker, spare)) {
    interleave();
    if (job->submitted != never) waits_.observe(now() - job->submitted);
    job->execute();
    if (spare) {
      // This thread may have ended by the time that a caller who has yet to see the wake tries to stop it.
      const ext::SpinGuard guard(lock_);
      job->worker = nullptr;
    }
    interleave();
    job->wake();
  }
}

// Thousands of jobs that each wait a moment, as for room in a mailbox, must not get a thread each. So past
// twice the pool's size, a new thread stays in reserve while jobs go on starting without it, and no other is
// added. False if there is no need.
bool WorkerPool::stay_in_reserve() noexcept {
  ext::SpinGuard guard(lock_);
  if (spares_ <= size_) return false;
  waking_ = false;
  in_reserve_ = true;
  ++waiting_;
  publish();
  // This thread was started for these jobs, and another may have gone to sleep since.
  if (must_wake()) {
    guard.unlock();
    wake_thread();
    guard.relock();
  }
  const Futex never_woken{0};
  for (std::uint64_t seen = taken_ - 1; std::exchange(seen, taken_) != taken_;) {
    guard.unlock();
    futex_wait(never_woken, 0, now() + standstill);
    guard.relock();
  }
  in_reserve_ = false;
  --waiting_;
  publish();
  return true;
}

// Tiny jobs go fastest through one thread: a second would only compete with it for the queue, and with the
// loop for a core. So while tiny jobs keep coming, the woken thread waits here. It still counts as waking, so
// no other is woken.
void WorkerPool::finish_waking() noexcept {
  for (const Futex never_woken{0};; futex_wait(never_woken, 0, now() + standby)) {
    const TimePoint present = now();
    const ext::SpinGuard guard(lock_);
    const auto jobs = static_cast<std::int64_t>(taken_ - std::exchange(taken_at_last_wake_, taken_));
    const bool tiny = present - std::exchange(last_wake_, present) < jobs * tiny_job;
    if (!tiny || !may_spin_ || active() == 1 || closing_) {
      waking_ = false;
      return publish();
    }
  }
}

/// Null when the thread is to end.
WorkerPool::Job* WorkerPool::next_job(Worker& worker, bool spare) noexcept {
  for (bool may_spin = may_spin_, spun = false;;) {
    ext::SpinGuard guard(lock_);
    if (std::exchange(spun, false)) {
      spinning_ = false;
      publish();
    }
    if (jobs_.empty() && streaming_ && may_spin_) await_batch(guard);
    if (jobs_.empty()) collect();
    // Each of the other active threads will come here or begin to wait, and see to the queue then.
    const bool surplus = active() > size_;
    if (Job* job = surplus ? nullptr : jobs_.pop_front()) {
      --queued_;
      ++taken_;
      if (!worker.stop.stop_possible()) worker.renew_stop();
      worker.job = job;
      job->worker = &worker;
      const bool wake = must_wake();
      guard.unlock();
      if (wake) wake_thread();
      return job;
    }
    if (closing_) return nullptr;
    if (!surplus && !spinning_ && std::exchange(may_spin, false)) {
      spun = spinning_ = true;
      publish();
      guard.unlock();
      spin();
      continue;
    }
    ++asleep_;
    publish();
    if (!surplus && incoming_.load() != nullptr) {
      --asleep_;
      publish();
      continue;
    }
    if (!sleep(guard, spare)) return nullptr;
    finish_waking();
    may_spin = may_spin_;
  }
}

/// Unlocks, and waits to be woken. False if this is a spare thread that has timed out and left the pool.
bool WorkerPool::sleep(ext::SpinGuard& guard, bool spare) noexcept {
  IdleThread sleeper;
  spare ? sleepers_.push_back(sleeper) : sleepers_.push_front(sleeper);
  guard.unlock();
  return sleeper.waiter.park_until(spare ? now() + spare_lifetime : never, [&] {
    const ext::SpinGuard leaving(lock_);
    if (!sleeper.unlink()) return false;
    --asleep_;
    --spares_;
    --started_;
    return true;
  });
}

// Each look takes the stack's cache line from the loop that is pushing, so a stream gets one in 4 us at most.
void WorkerPool::await_batch(ext::SpinGuard& guard) noexcept {
  const TimePoint present = now();
  const auto early = next_look_ - present;
  next_look_ = std::max(next_look_, present) + 4us;
  if (early <= 0ns) return;
  guard.unlock();
  spin_for(early, [] { return false; });
  guard.relock();
}

void WorkerPool::spin() noexcept {
  const auto has_job = [this] { return incoming_.load(std::memory_order_relaxed) != nullptr; };
  for (int round = 0; round < 10 && !has_job(); ++round) {
    if (round > 0) yield_thread();  // The kernel may have put the loop on this core.
    spin_for(2us, has_job);
  }
}

}  // namespace weft::detail
