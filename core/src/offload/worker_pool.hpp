#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>

#include <weft/detail/local.hpp>
#include <weft/ext/list.hpp>
#include <weft/ext/spin_lock.hpp>
#include <weft/inspect.hpp>
#include <weft/offload.hpp>

#include "loop/loop_waits.hpp"
#include "offload/job_work.hpp"
#include "support/host.hpp"
#include "support/named_work.hpp"  // IWYU pragma: export
#include "support/prefetch_hints.hpp"

namespace weft::detail {

/// Threads that are started as needed, and take jobs in order. A job lives on its caller's stack.
///
/// The CPU pool's threads sit in a oneTBB arena, so that a job's parallel algorithms can use every core. They
/// are not oneTBB's own workers, of which there is one fewer than cores unless the limit is lifted for the
/// whole process.
///
/// A loop pushes its job with one atomic operation. At most one thread is *spinning* for a job, and at most
/// one is *waking*: it has been woken and has yet to look at the queue. A loop wakes a thread only if there
/// is neither. So does a thread that takes a job and leaves others behind. No job therefore waits long while
/// a thread is idle.
///
/// A job in a `JobWait` does not count against the pool's size, because what it waits for may need a job too.
/// So the pool may start *spare* threads, which have no slot in the arena and end when they have been idle
/// for a while. A job whose wait is over goes on at once, and no other starts until the pool is under its
/// size again.
class WorkerPool {
 public:
  WorkerPool(PoolKind kind, std::size_t size, bool may_spin);
  ~WorkerPool();

  /// Ends the threads. No job is left.
  void close() noexcept;

  /// Waits. Loops only.
  void run(ext::FunctionRef<void()> function);

  /// Any thread.
  PoolStats stats() noexcept;

  /// Whether the caller is one of its jobs.
  bool runs_caller() const noexcept;

  EagerMode& eager_mode() noexcept { return eager_mode_; }

  /// For `JobWait`.
  void begin_wait(JobSlot& slot) noexcept;
  void end_wait(JobSlot& slot) noexcept;

 private:
  struct Job;
  class CallerWait;
  struct Worker;
  struct IdleThread;
  struct Arena;
  using Threads = std::list<std::optional<Thread>>;

  void submit(Job& job) noexcept;
  bool withdraw(Job& job, bool or_stop) noexcept;
  void wake_thread() noexcept;
  void add_thread(bool spare);
  void remove_thread(Threads::iterator own) noexcept;

  // worker.cpp
  void work(bool spare) noexcept;
  Job* next_job(Worker& worker, bool spare) noexcept;
  bool sleep(ext::SpinGuard& guard, bool spare) noexcept;
  bool stay_in_reserve() noexcept;
  void finish_waking() noexcept;
  void await_batch(ext::SpinGuard& guard) noexcept;
  void spin() noexcept;

  // Under `lock_`.
  void collect() noexcept;
  std::size_t active() const noexcept { return started_ - asleep_ - waiting_; }
  bool can_wake() const noexcept;
  bool must_wake() const noexcept { return can_wake() && (!jobs_.empty() || incoming_.load() != nullptr); }
  void publish() noexcept;

  const PoolKind kind_;
  const std::size_t size_;
  const bool may_spin_;
  const metrics::Histogram waits_;
  EagerMode eager_mode_;

  /// A loop pushes and then reads `wake_wanted_`; a thread sets that and then reads the stack. All four
  /// are sequentially consistent, so one of them sees the other.
  alignas(cache_line) std::atomic<Job*> incoming_{nullptr};  ///< A stack. Emptied under `lock_`.
  std::atomic<bool> wake_wanted_{true};                      ///< Written under `lock_`.
  PrefetchHints hints_;

  alignas(cache_line) ext::SpinLock lock_;
  ext::List<Job> jobs_;  ///< Older than those in `incoming_`. Under `lock_`, as are the rest of this group.
  ext::List<IdleThread> sleepers_;
  std::size_t started_ = 0;
  std::size_t spares_ = 0;  ///< Among `started_`, as are the next two.
  std::size_t asleep_ = 0;
  std::size_t waiting_ = 0;  ///< Those whose jobs are in a `JobWait`, and the one in reserve.
  std::size_t queued_ = 0;   ///< In `jobs_`.
  std::uint64_t taken_ = 0;
  std::uint64_t taken_at_last_wake_ = 0;
  TimePoint last_wake_;
  TimePoint next_look_;
  bool spinning_ = false;
  bool waking_ = false;
  bool in_reserve_ = false;
  bool streaming_ = false;  ///< Jobs last came several at a time.
  bool closing_ = false;

  std::once_flag arena_made_;
  std::unique_ptr<Arena> arena_;  ///< Written once, under `arena_made_`.
  std::mutex threads_mutex_;
  Threads threads_;       ///< Under `threads_mutex_`, as are the next two.
  Threads ended_;         ///< The last spare to end, for the next to join.
  bool joining_ = false;  ///< `close` has taken both lists.
};

}  // namespace weft::detail
