#pragma once

#include <atomic>
#include <cstddef>
#include <list>
#include <memory>
#include <mutex>
#include <stop_token>

#include <weft/detail/local.hpp>
#include <weft/ext/list.hpp>
#include <weft/ext/spin_lock.hpp>
#include <weft/offload.hpp>

#include "support/host.hpp"
#include "task/named_work.hpp"

namespace weft::detail {

/// Threads that are started as needed, and take jobs in order. A job lives on its caller's stack.
///
/// The CPU pool's threads sit in a oneTBB arena, so that a job's parallel algorithms can use every core. They
/// are not oneTBB's own workers, of which there is one fewer than cores unless the limit is lifted for the
/// whole process.
class WorkerPool {
 public:
  WorkerPool(PoolKind kind, std::size_t size, bool may_spin);
  ~WorkerPool();

  /// Ends the threads. No job is left.
  void close() noexcept;

  /// Waits. Loops only.
  void run(ext::FunctionRef<void(const std::stop_token&)> function);

  /// Whether the caller is one of its jobs.
  bool runs_caller() const noexcept { return local.strand != nullptr && &local.strand->work() == &work_; }

 private:
  struct Job;
  struct Sleeper;
  struct Arena;

  void submit(Job& job);
  bool withdraw(Job& job) noexcept;
  void add_thread();
  void work() noexcept;
  Job* next_job() noexcept;

  const PoolKind kind_;
  const std::size_t size_;
  const bool may_spin_;
  NamedWork work_{"job"};

  alignas(cache_line) ext::SpinLock lock_;
  ext::List<Job> jobs_;                 ///< Under `lock_`, as are the next five.
  std::atomic<std::size_t> queued_{0};  ///< A spinner reads it without the lock, as a hint.
  ext::List<Sleeper> sleepers_;
  std::size_t started_ = 0;
  bool spinning_ = false;
  bool closing_ = false;

  std::once_flag arena_made_;
  std::unique_ptr<Arena> arena_;
  std::mutex threads_mutex_;
  std::list<Thread> threads_;  ///< Under `threads_mutex_`.
};

}  // namespace weft::detail
