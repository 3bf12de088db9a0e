#include <weft/parallel.hpp>

#include <atomic>
#include <exception>

#include <weft/cancel.hpp>
#include <weft/context.hpp>
#include <weft/waiter.hpp>

#include "offload/fork_join.hpp"
#include "offload/inner_stop.hpp"
#include "offload/job_work.hpp"
#include "support/host.hpp"
#include "support/sanitizers.hpp"

namespace weft::detail {
namespace {

/// One parallel loop. It passes the calling thread's context and cancellation to each thread that runs a
/// block.
class ParallelLoop {
 public:
  ParallelLoop(std::size_t items, ext::FunctionRef<void(Block)> body)
      : blocks_(std::min(items, most_blocks)),
        shortest_(items / blocks_),
        longer_ones_(items % blocks_),
        body_(body) {}

  void run() {
    if (local.fiber != nullptr || !real_threads()) {
      run_part(0, blocks_);
    } else {
      sanitizer_release(this);
      fork_join(blocks_, &run_forked, this);
      sanitizer_acquire(reinterpret_cast<char*>(this) + 1);
    }
    try {
      if (error_) std::rethrow_exception(error_);
    } catch (const Cancelled&) {
      checkpoint();  // The caller's own scopes must learn of the cause, or none would absorb it.
      throw;
    }
  }

 private:
  static void run_forked(void* self, std::size_t first, std::size_t end) noexcept {
    sanitizer_acquire(self);
    static_cast<ParallelLoop*>(self)->run_part(first, end);
    sanitizer_release(static_cast<char*>(self) + 1);  // Another address, so that parts stay unordered.
  }

  /// The blocks' sizes differ by one at most.
  std::size_t start_of(std::size_t index) const noexcept {
    return index * shortest_ + std::min(index, longer_ones_);
  }

  void run_part(std::size_t first, std::size_t end) noexcept {
    if (failed_.load(std::memory_order_relaxed)) return;
    ext::RunContext run_context(work_, nullptr);
    run_context.cancel_on(stop_.token());
    const CancelScope limit(CancelScope::Kind::plain, deadline_);
    const ContextGuard guard(context_);
    try {
      for (std::size_t index = first; index != end; ++index) {
        checkpoint();
        body_({index, start_of(index), start_of(index + 1)});
      }
    } catch (...) {
      if (failed_.exchange(true, std::memory_order_relaxed)) return;
      error_ = std::current_exception();
      stop_.request();
    }
  }

  const std::size_t blocks_;
  const std::size_t shortest_;
  const std::size_t longer_ones_;
  const ext::FunctionRef<void(Block)> body_;
  const Context context_ = Context::current();
  const TimePoint deadline_ = local.run_context != nullptr ? local.run_context->deadline() : never;
  JobWork work_{"parallel loop", JobWork::current_slot(),
                local.run_context != nullptr ? &local.run_context->work() : nullptr};
  InnerStop stop_;
  std::atomic<bool> failed_{false};  ///< Relaxed: it only chooses who writes `error_`.
  std::exception_ptr error_;         ///< Read after the join.
};

}  // namespace

void run_blocks(std::size_t items, ext::FunctionRef<void(Block)> body) {
  if (items == 0) return checkpoint();
  offload([&] { ParallelLoop(items, body).run(); });
}

}  // namespace weft::detail
