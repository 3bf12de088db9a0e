// A pool's thread: how it finds its next job, and when it spins, stands by or sleeps.
#include <algorithm>
#include <utility>

#include "offload/job.hpp"

namespace weft::detail {

namespace {
using namespace std::chrono_literals;

/// A job that is not much longer than its hand-over.
constexpr auto tiny_job = 1us;

/// The longest that a job waits for a spare thread when a stream of tiny ones turns slow.
constexpr auto standby = 250us;

}  // namespace

void WorkerPool::work() noexcept {
  answer_call();
  Worker worker;
  while (Job* job = next_job(worker)) {
    if (simulation != nullptr) simulation->interleave();
    if (job->submitted != never) waits_.observe(now() - job->submitted);
    job->execute(work_);
    if (simulation != nullptr) simulation->interleave();
    job->wake();
  }
}

// Tiny jobs go fastest through one thread: a second would only fight it for the queue, and the loop for a
// core. So while they stream, the thread that was called stands by, which keeps others from being called.
void WorkerPool::answer_call() noexcept {
  for (const Futex never_woken{0};; futex_wait(never_woken, 0, now() + standby)) {
    const TimePoint present = now();
    const ext::SpinGuard guard(lock_);
    const auto jobs = static_cast<std::int64_t>(taken_ - std::exchange(taken_at_last_call_, taken_));
    const bool tiny = present - std::exchange(last_call_, present) < jobs * tiny_job;
    if (!tiny || !may_spin_ || started_ - asleep_ == 1 || closing_) {
      called_ = false;
      return publish();
    }
  }
}

/// Null when the pool closes.
WorkerPool::Job* WorkerPool::next_job(Worker& worker) noexcept {
  for (bool may_spin = may_spin_, spun = false;;) {
    ext::SpinGuard guard(lock_);
    if (std::exchange(spun, false)) {
      spinning_ = false;
      publish();
    }
    if (jobs_.empty() && streaming_ && may_spin_) let_pile_up(guard);
    if (jobs_.empty()) collect();
    if (Job* job = jobs_.pop_front()) {
      --queued_;
      ++taken_;
      if (!worker.stop.stop_possible()) worker = {};
      worker.job = job;
      job->worker = &worker;
      const bool call = can_call() && (!jobs_.empty() || incoming_.load() != nullptr);
      guard.unlock();
      if (call) call_thread();
      return job;
    }
    if (closing_) return nullptr;
    if (!spinning_ && std::exchange(may_spin, false)) {
      spun = spinning_ = true;
      publish();
      guard.unlock();
      spin();
      continue;
    }
    ++asleep_;
    publish();
    if (incoming_.load() != nullptr) {
      --asleep_;
      publish();
      continue;
    }
    Sleeper sleeper;
    sleepers_.push_front(sleeper);
    guard.unlock();
    sleeper.waiter.park_shielded();
    answer_call();
    may_spin = may_spin_;
  }
}

// Each look takes the stack's cache line from the loop that is pushing, so a stream gets one in 4 us at most.
void WorkerPool::let_pile_up(ext::SpinGuard& guard) noexcept {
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
