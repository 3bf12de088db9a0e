#pragma once

#include <sys/types.h>

#include <csignal>
#include <ctime>
#include <mutex>

#include <weft/ext/function_ref.hpp>
#include <weft/time.hpp>

#include "sample/unwind.hpp"

namespace weft::detail {

/// Pauses a thread the next time that it has used some CPU, and never inside a system call. Only one exists
/// in the process at a time: a second constructor blocks.
class ThreadPause {
 public:
  /// `blocked` is the thread's signal mask.
  ThreadPause(pid_t thread, clockid_t cpu_clock, const sigset_t& blocked) noexcept;
  ThreadPause(const ThreadPause&) = delete;
  ThreadPause& operator=(const ThreadPause&) = delete;
  ~ThreadPause();

  /// If the thread stops by `deadline`, calls `look` and lets it go. True if it stood still throughout.
  /// `look` must take no lock, and so must not allocate.
  bool attempt(TimePoint deadline, ext::FunctionRef<void(const Registers&)> look) noexcept;

 private:
  void arm() noexcept;

  const std::lock_guard<std::mutex> one_at_a_time_;
  int signal_ = 0;  ///< Zero if the program has none to spare.
  struct sigaction former_{};
  timer_t timer_{};
  bool has_timer_ = false;
};

}  // namespace weft::detail
