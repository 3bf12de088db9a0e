#include "offload/worker_pool.hpp"

#include <oneapi/tbb/task_arena.h>

#include <exception>

#include <weft/cancel.hpp>
#include <weft/waiter.hpp>

#include "loop/loop.hpp"

namespace weft::detail {

struct WorkerPool::Job : ext::Link<> {
  explicit Job(ext::FunctionRef<void(const std::stop_token&)> its_function) : function(its_function) {
    ext::add_reference();
  }
  ~Job() { ext::drop_reference(); }

  void execute(ext::Work& work) noexcept {
    ext::Strand strand(work, nullptr);
    strand.cancel_on(token);
    local.context = context;
    try {
      function(token);
    } catch (...) {
      error = std::current_exception();
    }
    local.context = nullptr;
  }

  ext::FunctionRef<void(const std::stop_token&)> function;
  ContextNode* context = local.context;  ///< Borrowed from the caller, who waits.
  std::stop_source stop;
  std::stop_token token = stop.get_token();
  std::exception_ptr error;
  Waiter caller;
};

struct WorkerPool::Sleeper : ext::Link<> {
  Waiter waiter;
};

/// A slot for each of the pool's threads, and for enough of oneTBB's to give a single job every core.
struct WorkerPool::Arena : tbb::task_arena {
  explicit Arena(std::size_t size) : task_arena(static_cast<int>(2 * size - 1), static_cast<unsigned>(size)) {
    initialize();
  }
};

WorkerPool::WorkerPool(PoolKind kind, std::size_t size, bool may_spin)
    : kind_(kind), size_(size), may_spin_(may_spin) {}

WorkerPool::~WorkerPool() = default;

void WorkerPool::close() noexcept {
  ext::SpinGuard guard(lock_);
  closing_ = true;
  while (Sleeper* sleeper = sleepers_.pop_front()) sleeper->waiter.wake();
  guard.unlock();
  threads_.clear();
}

void WorkerPool::run(ext::FunctionRef<void(const std::stop_token&)> function) {
  Job job(function);
  submit(job);
  if (may_spin_) local.loop->expect_answer();
  job.caller.park([&] {
    if (withdraw(job)) return true;
    if (this_task::cancelled()) job.stop.request_stop();
    return false;
  });
  if (job.error) std::rethrow_exception(job.error);
}

void WorkerPool::submit(Job& job) {
  ext::SpinGuard guard(lock_);
  jobs_.push_back(job);
  if (queued_.fetch_add(1, std::memory_order_relaxed) == 0 && spinning_) return;
  if (Sleeper* sleeper = sleepers_.pop_front()) {
    guard.unlock();
    return sleeper->waiter.wake();
  }
  if (started_ == size_) return;
  ++started_;
  guard.unlock();
  try {
    add_thread();
  } catch (...) {
    lock_.lock();
    --started_;
    lock_.unlock();
    if (withdraw(job)) throw;
  }
}

bool WorkerPool::withdraw(Job& job) noexcept {
  const ext::SpinGuard guard(lock_);
  if (!job.unlink()) return false;
  queued_.fetch_sub(1, std::memory_order_relaxed);
  return true;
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
    arena_->execute([this] { work(); });
  });
}

void WorkerPool::work() noexcept {
  while (Job* job = next_job()) {
    if (simulation != nullptr) simulation->interleave();
    job->execute(work_);
    if (simulation != nullptr) simulation->interleave();
    job->caller.wake();
  }
}

/// Null when the pool closes.
WorkerPool::Job* WorkerPool::next_job() noexcept {
  for (bool spun = false;;) {
    ext::SpinGuard guard(lock_);
    if (std::exchange(spun, false)) {
      spinning_ = false;
    } else if (may_spin_ && !spinning_ && !closing_ && jobs_.empty()) {
      spun = spinning_ = true;
      guard.unlock();
      spin_for(std::chrono::microseconds(20),
               [this] { return queued_.load(std::memory_order_relaxed) != 0; });
      continue;
    }
    if (Job* job = jobs_.pop_front()) {
      queued_.fetch_sub(1, std::memory_order_relaxed);
      return job;
    }
    if (closing_) return nullptr;
    Sleeper sleeper;
    sleepers_.push_front(sleeper);
    guard.unlock();
    sleeper.waiter.park_shielded();
  }
}

}  // namespace weft::detail
