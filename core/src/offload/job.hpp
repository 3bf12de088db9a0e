// What a pool's callers and its threads pass between them.
#pragma once

#include <array>
#include <exception>

#include <weft/waiter.hpp>

#include "offload/worker_pool.hpp"

namespace weft::detail {

/// A thread of the pool. One stop source serves its jobs until one is cancelled, so a job allocates nothing.
struct WorkerPool::Worker {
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

  Job(PoolKind kind, ext::FunctionRef<void()> its_function)
      : Waiter({kind == PoolKind::cpu ? "an offloaded job" : "a blocking job"}), function(its_function) {
    if (unsigned& left = untimed_left[kind == PoolKind::cpu ? 0 : 1]; left-- == 0) {
      left = timed_one_in - 1;
      submitted = now();
    }
  }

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

}  // namespace weft::detail
