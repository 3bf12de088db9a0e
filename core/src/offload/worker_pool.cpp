#include "offload/worker_pool.hpp"

#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/task_arena.h>

#include <algorithm>
#include <exception>
#include <utility>

#include <weft/cancel.hpp>

#include "loop/loop.hpp"
#include "offload/inner_stop.hpp"
#include "offload/job.hpp"

namespace weft::detail {

namespace {
const char* name_of(PoolKind kind) noexcept { return kind == PoolKind::cpu ? "offload" : "blocking"; }
}  // namespace

/// A slot for each of the pool's threads, and for enough of oneTBB's to give a single job every core.
struct WorkerPool::Arena : tbb::task_arena {
  explicit Arena(std::size_t size) {
    const std::size_t allowed =
        tbb::global_control::active_value(tbb::global_control::max_allowed_parallelism);
    initialize(static_cast<int>(size + std::min(size, allowed) - 1), static_cast<unsigned>(size));
  }
};

void with_stop_token(ext::FunctionRef<void(const std::stop_token&)> body) { body(InnerStop().token()); }

WorkerPool::WorkerPool(PoolKind kind, std::size_t size, bool may_spin)
    : kind_(kind),
      size_(size),
      may_spin_(may_spin),
      waits_("weft_pool_wait_seconds", "How long a job waited for a thread, sampled.",
             metrics::latency_bounds(), {{"pool", name_of(kind)}}) {}

WorkerPool::~WorkerPool() = default;

void WorkerPool::close() noexcept {
  ext::SpinGuard guard(lock_);
  closing_ = true;
  while (Sleeper* sleeper = sleepers_.pop_front()) sleeper->waiter.wake();
  guard.unlock();
  threads_.clear();
}

void WorkerPool::run(ext::FunctionRef<void()> function) {
  // It parks anyway, and a yield for the budget's sake would let later callers overtake it.
  if (local.strand != nullptr && local.strand->interrupted()) checkpoint();
  ext::require_stack();
  const ext::LoopReference alive;
  Job job(kind_, function);
  submit(job);
  if (may_spin_) local.loop->expect_answer();
  job.park([&] { return withdraw(job, this_task::cancelled()); });
  if (job.error) std::rethrow_exception(job.error);
}

PoolStats WorkerPool::stats() noexcept {
  const ext::SpinGuard guard(lock_);
  collect();
  return {.threads = started_, .awake = started_ - asleep_, .queued = queued_, .jobs = taken_};
}

void WorkerPool::submit(Job& job) noexcept {
  forecast_.note(&job);
  job.older = incoming_.load(std::memory_order_relaxed);
  while (!incoming_.compare_exchange_weak(job.older, &job)) {
  }
  if (call_wanted_.load()) call_thread();
}

bool WorkerPool::withdraw(Job& job, bool or_stop) noexcept {
  ext::SpinGuard guard(lock_);
  collect();
  if (job.unlink()) {
    --queued_;
    return true;
  }
  if (or_stop && job.worker != nullptr && job.worker->job == &job) {
    std::stop_source stop = std::move(job.worker->stop);
    guard.unlock();
    stop.request_stop();
  }
  return false;
}

void WorkerPool::collect() noexcept {
  if (incoming_.load() == nullptr) return;
  Job* job = incoming_.exchange(nullptr);
  forecast_.fetch();
  streaming_ = job->older != nullptr;
  ext::List<Job> batch;
  for (; job != nullptr; job = job->older, ++queued_) batch.push_front(*job);
  jobs_.append(batch);
}

bool WorkerPool::can_call() const noexcept { return !spinning_ && !called_ && started_ - asleep_ < size_; }

void WorkerPool::publish() noexcept {
  if (call_wanted_.load(std::memory_order_relaxed) != can_call()) call_wanted_.store(can_call());
}

/// If the pool has no thread and cannot start one, its jobs fail.
void WorkerPool::call_thread() noexcept {
  ext::SpinGuard guard(lock_);
  if (!can_call()) return;
  called_ = true;
  publish();
  if (Sleeper* sleeper = sleepers_.pop_front()) {
    --asleep_;
    guard.unlock();
    return sleeper->waiter.wake();
  }
  ++started_;
  guard.unlock();
  try {
    add_thread();
  } catch (...) {
    ext::SpinGuard again(lock_);
    --started_;
    called_ = false;
    publish();
    collect();
    while (Job* job = started_ == 0 ? jobs_.pop_front() : nullptr) {
      --queued_;
      job->error = std::current_exception();
      job->wake();
    }
    // A thread may have gone to sleep in the trust that this one would come.
    const bool has_sleeper = asleep_ != 0;
    again.unlock();
    if (has_sleeper) call_thread();
  }
}

void WorkerPool::add_thread() {
  const std::lock_guard lock(threads_mutex_);
  // oneTBB must not run on a fiber, which is what a simulated thread is.
  if (kind_ == PoolKind::blocking || simulation != nullptr) {
    threads_.emplace_back("weft-blocking", [this] { work(); });
    return;
  }
  threads_.emplace_back("weft-offload", [this] {
    std::call_once(arena_made_, [this] { arena_ = std::make_unique<Arena>(size_); });
    // Or a job that waits in a oneTBB algorithm would run parts of other jobs, in its own context.
    arena_->execute([this] { tbb::this_task_arena::isolate([this] { work(); }); });
  });
}

}  // namespace weft::detail
