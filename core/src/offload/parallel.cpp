// A parallel loop is one job, which forks its blocks to oneTBB's threads.
//
// Waking those threads and joining them takes tens of microseconds, which is longer than many loops take. So
// the job of a caller on an event loop begins alone, and forks once the clock shows that the rest is worth
// it. The job cannot read the clock while it is inside a slow block, so the caller's loop also sets an alarm.
// If the job is still alone by then, a second job, the *helper*, forks the blocks that are unclaimed.
#include <weft/parallel.hpp>

#include <atomic>
#include <chrono>
#include <exception>

#include <weft/cancel.hpp>
#include <weft/context.hpp>
#include <weft/ext/alarm.hpp>
#include <weft/task.hpp>
#include <weft/waiter.hpp>

#include "offload/fork_join.hpp"
#include "offload/inner_stop.hpp"
#include "offload/job_work.hpp"
#include "support/host.hpp"
#include "support/sanitizers.hpp"

namespace weft::detail {
namespace {
using namespace std::chrono_literals;

/// About what a fork and its join cost when oneTBB's threads are asleep.
constexpr auto worth_forking = 50us;

/// A shorter time says more about cold caches than about the blocks.
constexpr auto shortest_sample = 3us;

/// When the alarm rings. It leaves time for the pool's thread to wake.
constexpr auto longest_alone = 200us;

/// The most blocks that a job claims at once while it is alone.
constexpr std::size_t largest_claim = 16;

/// With no more blocks than this for each thread, running one alone would cost too much of the speed-up.
constexpr std::size_t few_blocks = 4;

class ParallelLoop;

}  // namespace

/// It lives on the caller's stack. The alarm sets `overdue` and then reads `alone`, and the job does the
/// opposite. All four are sequentially consistent, so one of them sees the other.
struct ParallelJob : ext::Alarm {
  explicit ParallelJob(const ext::Loop& loop) noexcept : Alarm(&ring), threads(offload_threads(loop)) {
    arm(now() + longest_alone);
  }
  static void ring(Alarm& self) noexcept;

  const std::size_t threads;
  std::atomic<bool> overdue{false};
  /// The loop that the job is running alone. Whoever exchanges it for null forks the unclaimed blocks.
  std::atomic<ParallelLoop*> alone{nullptr};
  Task<> helper;
};

namespace {

/// One parallel loop. It passes the calling thread's context and cancellation to each thread that runs a
/// block.
class ParallelLoop {
 public:
  ParallelLoop(std::size_t blocks, BlockRunner body) : blocks_(blocks), body_(body) {}

  void run(ParallelJob* job) {
    if (job != nullptr && blocks_ > few_blocks * job->threads) {
      begin_alone(*job);
    } else {
      fork(0, blocks_);
    }
    try {
      if (error_) std::rethrow_exception(error_);
    } catch (const Cancelled&) {
      checkpoint();  // The caller's own scopes must learn of the cause, or none would absorb it.
      throw;
    }
  }

  /// In the helper.
  void help() noexcept {
    fork(next_.exchange(blocks_, std::memory_order_relaxed), blocks_);
    helped_.wake();
  }

 private:
  /// Some of the loop's blocks, which one job runs or forks.
  struct Share {
    ParallelLoop& loop;
    std::size_t first;
    JobWork work{"parallel loop", JobWork::current_slot(), loop.caller_};
  };

  void begin_alone(ParallelJob& job) {
    job.alone.store(this);
    std::size_t done = 0;
    std::size_t claimed = 0;
    Share share{*this, 0};
    guarded(share, [&] {
      const TimePoint start = now();
      for (std::size_t review_at = 1; claimed != blocks_ && !job.overdue.load();) {
        checkpoint();
        const std::size_t end = std::min(blocks_, claimed + std::min(claimed + 1, largest_claim));
        if (std::size_t first = claimed;
            !next_.compare_exchange_strong(first, end, std::memory_order_relaxed))
          return;
        claimed = end;
        done = body_(done, claimed, job.overdue);
        if (done < review_at) continue;
        const auto elapsed = now() - start;
        if (elapsed > shortest_sample && elapsed * (blocks_ - done) > worth_forking * done) return;
        review_at = 2 * done;
      }
    });
    const bool has_helper = job.alone.exchange(nullptr) == nullptr;
    fork(done, has_helper ? claimed : blocks_);
    if (has_helper) helped_.park_shielded();
  }

  void fork(std::size_t first, std::size_t end) noexcept {
    if (first == end || failed_.load(std::memory_order_relaxed)) return;
    Share share{*this, first};
    if (local.fiber != nullptr) return run_part(share, 0, end - first);
    sanitizer_release(&share);
    try {
      fork_join(end - first, &run_forked, &share);
    } catch (...) {
      fail();
    }
    sanitizer_acquire(reinterpret_cast<char*>(&share) + 1);
  }

  static void run_forked(void* share, std::size_t first, std::size_t end) noexcept {
    sanitizer_acquire(share);
    static_cast<Share*>(share)->loop.run_part(*static_cast<Share*>(share), first, end);
    sanitizer_release(static_cast<char*>(share) + 1);  // Another address, so that parts stay unordered.
  }

  void run_part(Share& share, std::size_t first, std::size_t end) noexcept {
    guarded(share, [&] {
      for (std::size_t index = share.first + first; index != share.first + end; ++index) {
        checkpoint();
        body_(index, index + 1, failed_);
      }
    });
  }

  void guarded(Share& share, ext::FunctionRef<void()> run_some) noexcept {
    if (failed_.load(std::memory_order_relaxed)) return;
    ext::RunContext run_context(share.work, nullptr);
    run_context.cancel_on(stop_.token());
    const CancelScope limit(CancelScope::Kind::plain, deadline_);
    const ContextGuard guard(context_);
    try {
      run_some();
    } catch (...) {
      fail();
    }
  }

  void fail() noexcept {
    if (failed_.exchange(true, std::memory_order_relaxed)) return;
    error_ = std::current_exception();
    stop_.request();
  }

  const std::size_t blocks_;
  const BlockRunner body_;
  const Context context_ = Context::current();
  const TimePoint deadline_ = local.run_context != nullptr ? local.run_context->deadline() : never;
  const ext::Work* const caller_ = local.run_context != nullptr ? &local.run_context->work() : nullptr;
  InnerStop stop_;
  std::atomic<std::size_t> next_{0};  ///< The first unclaimed block. Relaxed: blocks share no data.
  Waiter helped_;
  std::atomic<bool> failed_{false};  ///< Relaxed: it only chooses who writes `error_`.
  std::exception_ptr error_;         ///< Read after the join.
};

}  // namespace

void ParallelJob::ring(Alarm& self) noexcept {
  auto& job = static_cast<ParallelJob&>(self);
  job.overdue.store(true);
  if (job.alone.load() == nullptr) return;
  job.helper = spawn_on(ext::index_of(*local.loop), {.await_stack = true}, [&job] {
    offload([&job] {
      if (ParallelLoop* const loop = job.alone.exchange(nullptr)) loop->help();
    });
  });
}

void run_parallel_job(ext::FunctionRef<void(ParallelJob*)> function) {
  if (local.loop == nullptr) return offload([&] { function(nullptr); });
  ParallelJob job(*local.loop);
  offload([&] { function(&job); });
}

void run_blocks(ParallelJob* job, std::size_t blocks, BlockRunner body) {
  blocks != 0 ? ParallelLoop(blocks, body).run(job) : checkpoint();
}

}  // namespace weft::detail
