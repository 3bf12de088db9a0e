// Takes a backtrace of another thread, with no help from that thread.
//
// A blocked thread gets no signal, because one would make its `poll` or `nanosleep` fail. The kernel tells
// where the thread is, and the thread's CPU clock tells afterwards whether it has stayed there.
//
// A running thread is paused by a timer on its CPU clock, which the kernel fires only on the way back to user
// code. The timer's signal is one that the program ignores, and is borrowed for the moment. The handler only
// publishes its registers and waits. The sampling thread does the unwinding, so the paused thread cannot
// deadlock on a lock that it holds itself.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <csignal>
#include <cstdint>
#include <ctime>

#include <weft/detail/local.hpp>
#include <weft/ext/function_ref.hpp>

#include "sample/unwind.hpp"

namespace weft::detail {

struct StackSample {
  bool blocked = false;  ///< In the kernel, and not computing.
  Backtrace backtrace;
};

/// Samples the thread that made it. Any other thread may use it while that one lives.
class ThreadSampler {
 public:
  ThreadSampler() noexcept;

  Local& its_local() const noexcept { return local_; }
  std::chrono::nanoseconds cpu_time() const noexcept;

  /// Whether the thread has been computing or blocked for the last `length`, at the start of which its
  /// `cpu_time` was `earlier`. False for a thread that the machine has merely given no CPU.
  bool is_occupied(std::chrono::nanoseconds earlier, std::chrono::nanoseconds length) const noexcept;

  /// The address of the `Owner` whose code is running, or zero. It may be out of date.
  std::uintptr_t running_owner() const noexcept;

  /// It takes some milliseconds, and gives up once `stuck()` is false.
  StackSample take_sample(ext::FunctionRef<bool()> stuck) const;

 private:
  std::uintptr_t stack_top() const noexcept;
  bool sample_blocked(StackSample& sample) const noexcept;

  Local& local_ = local;
  pid_t id_;
  clockid_t clock_{};
  sigset_t blocked_{};
};

}  // namespace weft::detail
