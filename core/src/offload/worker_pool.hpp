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

#include "offload/job_work.hpp"
#include "support/forecast.hpp"
#include "support/host.hpp"
#include "task/named_work.hpp"  // IWYU pragma: export
#include "waits/loop_waits.hpp"

namespace weft::detail {

/// Threads that are started as needed, and take jobs in order. A job lives on its caller's stack.
///
/// The CPU pool's threads sit in a oneTBB arena, so that a job's parallel algorithms can use every core. They
/// are not oneTBB's own workers, of which there is one fewer than cores unless the limit is lifted for the
/// whole process.
///
/// A loop pushes its job with one atomic operation. At most one thread is *spinning* for a job, and at most
/// one has been *called* and is on its way up. A loop calls a thread only if there is neither, and so does a
/// thread that takes a job and leaves others behind, so no job waits long while a thread is idle.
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

  Eagerness& eagerness() noexcept { return eagerness_; }

  /// For `JobWait`.
  void begin_wait(PoolPlace& place) noexcept;
  void end_wait(PoolPlace& place) noexcept;

 private:
  struct Job;
  class CallerWait;
  struct Worker;
  struct Sleeper;
  struct Arena;
  using Threads = std::list<std::optional<Thread>>;

  void submit(Job& job) noexcept;
  bool withdraw(Job& job, bool or_stop) noexcept;
  void call_thread() noexcept;
  void add_thread(bool spare);
  void remove_thread(Threads::iterator own) noexcept;

  // worker.cpp
  void work(bool spare) noexcept;
  Job* next_job(Worker& worker, bool spare) noexcept;
  bool sleep(ext::SpinGuard& guard, bool spare) noexcept;
  bool stay_in_reserve() noexcept;
  void answer_call() noexcept;
  void let_pile_up(ext::SpinGuard& guard) noexcept;
  void spin() noexcept;

  // Under `lock_`.
  void collect() noexcept;
  std::size_t active() const noexcept { return started_ - asleep_ - waiting_; }
  bool can_call() const noexcept;
  bool must_call() const noexcept { return can_call() && (!jobs_.empty() || incoming_.load() != nullptr); }
  void publish() noexcept;

  const PoolKind kind_;
  const std::size_t size_;
  const bool may_spin_;
  const metrics::Histogram waits_;
  Eagerness eagerness_;

  /// A loop pushes and then reads `call_wanted_`; a thread sets that and then reads the stack. All four
  /// are sequentially consistent, so one of them sees the other.
  alignas(cache_line) std::atomic<Job*> incoming_{nullptr};  ///< A stack. Emptied under `lock_`.
  std::atomic<bool> call_wanted_{true};                      ///< Written under `lock_`.
  Forecast forecast_;

  alignas(cache_line) ext::SpinLock lock_;
  ext::List<Job> jobs_;  ///< Older than those in `incoming_`. Under `lock_`, as are the rest of this group.
  ext::List<Sleeper> sleepers_;
  std::size_t started_ = 0;
  std::size_t spares_ = 0;  ///< Among `started_`, as are the next two.
  std::size_t asleep_ = 0;
  std::size_t waiting_ = 0;  ///< Those whose jobs are in a `JobWait`, and the one in reserve.
  std::size_t queued_ = 0;   ///< In `jobs_`.
  std::uint64_t taken_ = 0;
  std::uint64_t taken_at_last_call_ = 0;
  TimePoint last_call_;
  TimePoint next_look_;
  bool spinning_ = false;
  bool called_ = false;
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
