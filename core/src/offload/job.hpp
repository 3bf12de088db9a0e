// What a pool's callers and its threads pass between them.
#pragma once

#include <array>
#include <cerrno>
#include <exception>

#include <weft/waiter.hpp>

#include "offload/worker_pool.hpp"

namespace weft::detail {

/// A thread of the pool. One stop source serves its jobs until one is cancelled, so a job allocates nothing.
struct WorkerPool::Worker {
  explicit Worker(WorkerPool& pool) noexcept : slot{pool} {}

  void renew_stop() {
    stop = {};
    token = stop.get_token();
  }

  JobSlot slot;
  JobWork work{"job", &slot};
  const Job* job = nullptr;  ///< The last that it took. Under `lock_`, as is `stop`.
  std::stop_source stop;     ///< Whoever cancels the job takes it away.
  std::stop_token token = stop.get_token();
};

/// It crosses between two cores twice, so it is kept to two cache lines.
struct alignas(cache_line) WorkerPool::Job : Waiter, ext::Link<> {
  /// The clock would be a third of a tiny job's cost, so only some are timed.
  static constexpr unsigned timed_one_in = 17;
  [[gnu::tls_model(
      "initial-exec")]] static inline constinit thread_local std::array<unsigned, 2> untimed_left{};

  Job(PoolKind kind, ext::FunctionRef<void()> its_function, int callers_errno)
      : Waiter({kind == PoolKind::cpu ? "an offloaded job" : "a blocking job"}),
        function(its_function),
        error_number(callers_errno) {
    if (unsigned& left = untimed_left[kind == PoolKind::cpu ? 0 : 1]; left-- == 0) {
      left = timed_one_in - 1;
      submitted = now();
    }
  }

  void execute() noexcept {
    ext::RunContext run_context(worker->work, nullptr);
    run_context.cancel_on(worker->token);
    local.context = context;
    errno = error_number;
    try {
      function();
    } catch (...) {
      error = std::current_exception();
    }
    error_number = errno;
    local.context = nullptr;
  }

  /// Under `lock_`, once it has been collected. It may be true of a job that has just ended.
  bool is_running() const noexcept { return worker != nullptr && worker->job == this; }

  union {
    Job* older = nullptr;  ///< While it is in `incoming_`.
    Worker* worker;  ///< Afterwards, under `lock_`. Null while it is queued, and once a spare has run it.
  };
  ext::FunctionRef<void()> function;
  ContextNode* context = local.context;  ///< Borrowed from the caller, who waits.
  std::exception_ptr error;
  TimePoint submitted = never;  ///< If it is timed.
  int error_number;             ///< The caller's `errno`, and then its own.
};

struct WorkerPool::IdleThread : ext::Link<> {
  Waiter waiter;
};

}  // namespace weft::detail
