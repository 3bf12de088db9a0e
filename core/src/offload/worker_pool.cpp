#include "offload/worker_pool.hpp"

#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/task_arena.h>

#include <algorithm>
#include <array>
#include <exception>
#include <utility>

#include <weft/cancel.hpp>
#include <weft/waiter.hpp>

#include "loop/loop.hpp"
#include "offload/inner_stop.hpp"

namespace weft::detail {

namespace {
using namespace std::chrono_literals;

/// A job that is not much longer than its hand-over.
constexpr auto tiny_job = 1us;

/// The longest that a job waits for a spare thread when a stream of tiny ones turns slow.
constexpr auto standby = 250us;

/// The clock would be a third of a tiny job's cost, so only some are timed.
constexpr unsigned timed_one_in = 17;
[[gnu::tls_model("initial-exec")]] constinit thread_local std::array<unsigned, 2> untimed_left{};

const char* name_of(PoolKind kind) noexcept { return kind == PoolKind::cpu ? "offload" : "blocking"; }
}  // namespace

/// A thread of the pool. One stop source serves its jobs until one is cancelled, so a job allocates nothing.
struct WorkerPool::Worker {
  const Job* job = nullptr;  ///< The last that it took. Under `lock_`, as is `stop`.
  std::stop_source stop;     ///< Whoever cancels the job takes it away.
  std::stop_token token = stop.get_token();
};

/// It crosses between two cores twice, so it is kept to two cache lines.
struct alignas(cache_line) WorkerPool::Job : Waiter, ext::Link<> {
  Job(PoolKind kind, ext::FunctionRef<void()> its_function)
      : Waiter({kind == PoolKind::cpu ? "an offloaded job" : "a blocking job"}), function(its_function) {
    ext::add_reference();
    if (unsigned& left = untimed_left[kind == PoolKind::cpu ? 0 : 1]; left-- == 0) {
      left = timed_one_in - 1;
      submitted = now();
    }
  }
  ~Job() { ext::drop_reference(); }

  void execute(ext::Work& work) noexcept {
    ext::Strand strand(work, nullptr);
    strand.cancel_on(worker->token);
    local.context = context;
    try {
      function();
    } catch (...) {
      error = std::current_exception();
    }
    local.context = nullptr;
  }

  Job* older = nullptr;  ///< In `incoming_`.
  ext::FunctionRef<void()> function;
  ContextNode* context = local.context;  ///< Borrowed from the caller, who waits.
  Worker* worker = nullptr;              ///< Set under `lock_`, as it leaves the queue.
  std::exception_ptr error;
  TimePoint submitted = never;  ///< If it is timed.
};

struct WorkerPool::Sleeper : ext::Link<> {
  Waiter waiter;
};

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
