#include "offload/worker_pool.hpp"

#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/task_arena.h>

#include <algorithm>
#include <cerrno>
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

/// A job that is still queued is no party: it will start, because every running job that waits gives up its
/// slot.
class WorkerPool::CallerWait final : public ext::KnownWait {
 public:
  CallerWait(WorkerPool& pool, const Job& job) noexcept : pool_(pool), job_(job) {}

 private:
  void find_parties(ext::Parties& parties) noexcept override {
    parties.remedy = ext::Parties::Remedy::none;
    const ext::SpinGuard guard(pool_.lock_);
    pool_.collect();
    if (job_.is_running()) parties.add(job_.worker->work);
  }

  WorkerPool& pool_;
  const Job& job_;
};

void with_stop_token(ext::FunctionRef<void(const std::stop_token&)> body) { body(InnerStop().token()); }

JobWait::JobWait() noexcept : slot_(JobWork::current_slot()) {
  if (slot_ != nullptr) slot_->pool.begin_wait(*slot_);
}

JobWait::~JobWait() {
  if (slot_ != nullptr) slot_->pool.end_wait(*slot_);
}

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
  while (IdleThread* sleeper = sleepers_.pop_front()) sleeper->waiter.wake();
  guard.unlock();
  Threads to_join;
  const std::lock_guard lock(threads_mutex_);
  joining_ = true;
  to_join.splice(to_join.end(), threads_);
  to_join.splice(to_join.end(), ended_);
}

void WorkerPool::run(ext::FunctionRef<void()> function) {
  static_assert(sizeof(Job) == 2 * cache_line);
  const int callers_errno = errno;
  // It parks anyway, and a yield for the budget's sake would let later callers overtake it.
  if (local.run_context != nullptr && local.run_context->interrupted()) checkpoint();
  ext::require_stack();
  const ext::LoopReference alive;
  Job job(kind_, function, callers_errno);
  submit(job);
  if (may_spin_) local.loop->expect_answer();
  CallerWait(*this, job).park(job, [&] { return withdraw(job, this_task::cancelled()); });
  errno = job.error_number;
  if (job.error) std::rethrow_exception(job.error);
}

bool WorkerPool::runs_caller() const noexcept {
  const JobSlot* const slot = JobWork::current_slot();
  return slot != nullptr && &slot->pool == this;
}

void WorkerPool::begin_wait(JobSlot& slot) noexcept {
  ext::SpinGuard guard(lock_);
  if (slot.waits++ == 0) ++waiting_;
  publish();
  const bool wake = must_wake();
  guard.unlock();
  if (wake) wake_thread();
}

void WorkerPool::end_wait(JobSlot& slot) noexcept {
  const ext::SpinGuard guard(lock_);
  if (--slot.waits == 0) --waiting_;
  publish();
}

PoolStats WorkerPool::stats() noexcept {
  const ext::SpinGuard guard(lock_);
  collect();
  return {.threads = started_, .awake = started_ - asleep_, .queued = queued_, .jobs = taken_};
}

void WorkerPool::submit(Job& job) noexcept {
  hints_.note(&job);
  job.older = incoming_.load(std::memory_order_relaxed);
  while (!incoming_.compare_exchange_weak(job.older, &job)) {
  }
  if (wake_wanted_.load()) wake_thread();
}

bool WorkerPool::withdraw(Job& job, bool or_stop) noexcept {
  ext::SpinGuard guard(lock_);
  collect();
  if (job.unlink()) {
    --queued_;
    return true;
  }
  if (or_stop && job.is_running()) {
    std::stop_source stop = std::move(job.worker->stop);
    guard.unlock();
    stop.request_stop();
  }
  return false;
}

void WorkerPool::collect() noexcept {
  if (incoming_.load() == nullptr) return;
  Job* job = incoming_.exchange(nullptr);
  hints_.fetch();
  streaming_ = job->older != nullptr;
  ext::List<Job> batch;
  for (; job != nullptr; ++queued_) {
    Job& next = *std::exchange(job, job->older);
    next.worker = nullptr;
    batch.push_front(next);
  }
  jobs_.append(batch);
}

bool WorkerPool::can_wake() const noexcept {
  return !spinning_ && !waking_ && active() < size_ && (asleep_ != 0 || !in_reserve_);
}

void WorkerPool::publish() noexcept {
  if (wake_wanted_.load(std::memory_order_relaxed) != can_wake()) wake_wanted_.store(can_wake());
}

/// If the pool cannot start a thread, and has none but those whose jobs are waiting, the queued jobs fail.
void WorkerPool::wake_thread() noexcept {
  ext::SpinGuard guard(lock_);
  if (!can_wake()) return;
  waking_ = true;
  publish();
  if (IdleThread* sleeper = sleepers_.pop_front()) {
    --asleep_;
    guard.unlock();
    return sleeper->waiter.wake();
  }
  const bool spare = started_ - spares_ == size_;
  ++started_;
  if (spare) ++spares_;
  guard.unlock();
  try {
    add_thread(spare);
  } catch (...) {
    ext::SpinGuard again(lock_);
    --started_;
    if (spare) --spares_;
    waking_ = false;
    publish();
    collect();
    while (Job* job = started_ == waiting_ ? jobs_.pop_front() : nullptr) {
      --queued_;
      job->error = std::current_exception();
      job->wake();
    }
    // A thread may have gone to sleep because it expected the new one to take the jobs.
    const bool has_sleeper = asleep_ != 0;
    again.unlock();
    if (has_sleeper) wake_thread();
  }
}

void WorkerPool::add_thread(bool spare) {
  const std::lock_guard lock(threads_mutex_);
  Threads added(1);
  added.front().emplace(kind_ == PoolKind::cpu ? "weft-offload" : "weft-blocking",
                        [this, spare, own = added.begin()] {
                          if (spare) {
                            work(true);
                            return remove_thread(own);
                          }
                          // oneTBB must not run on a fiber, which is what a simulated thread is.
                          if (kind_ == PoolKind::blocking || local.fiber != nullptr) return work(false);
                          std::call_once(arena_made_, [this] { arena_ = std::make_unique<Arena>(size_); });
                          // Or a job that waits in a oneTBB algorithm would run parts of other jobs, in its
                          // own context.
                          arena_->execute([this] { tbb::this_task_arena::isolate([this] { work(false); }); });
                        });
  threads_.splice(threads_.end(), added);
}

/// A thread cannot join itself, so it joins the one that ended before it.
void WorkerPool::remove_thread(Threads::iterator own) noexcept {
  Threads to_join;
  const std::lock_guard lock(threads_mutex_);
  if (joining_) return;
  to_join.swap(ended_);
  ended_.splice(ended_.end(), threads_, own);
}

}  // namespace weft::detail
