// A look at a loop's thread that needs no help from it.
//
// Its stack. A signal would make a blocked thread's `poll` or `nanosleep` fail, so such a thread gets none:
// the kernel tells where it is, and its CPU clock tells afterwards whether it has stayed there. A running
// thread is stopped by a timer on that clock, which the kernel fires only on the way back to user code. The
// signal is one that the program ignores, borrowed for the moment, and the handler only says where it is and
// waits. The unwinding is the observer's, so it can deadlock with nothing that the thread holds.
//
// Its work. That may end at any moment, so the observer copies the object, checks that the same one is still
// running, and asks the copy for its label.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <csignal>
#include <cstdint>
#include <ctime>
#include <string>

#include <weft/detail/local.hpp>
#include <weft/ext/function_ref.hpp>

#include "inspect/unwind.hpp"

namespace weft::detail {

struct Sighting {
  std::uintptr_t id = 0;  ///< As in `TaskInfo`.
  std::string name;       ///< Empty unless one piece of work ran throughout.
  bool blocked = false;   ///< In the kernel, and not computing.
  Backtrace backtrace;
};

/// The thread that made it. Any other thread may use it while that one lives.
class Observed {
 public:
  Observed() noexcept;

  Local& its_local() const noexcept { return local_; }
  std::chrono::nanoseconds cpu_time() const noexcept;

  /// Whether its own code is the reason that it has done nothing else for `length`, before which its
  /// `cpu_time` was `earlier`. False for a thread that the machine has merely given no CPU.
  bool is_occupied(std::chrono::nanoseconds earlier, std::chrono::nanoseconds length) const noexcept;

  /// The id of the actor or request whose code is running, or zero. It may be out of date.
  std::uintptr_t running_owner() const noexcept;

  /// It takes some milliseconds, and gives up once `stuck()` is false.
  Sighting sight(ext::FunctionRef<bool()> stuck) const;

 private:
  struct Running;

  Running running() const noexcept;
  void name_work(const Running& earlier, Sighting& sighting) const;
  std::uintptr_t stack_top() const noexcept;
  bool sight_blocked(Sighting& sighting) const noexcept;

  Local& local_ = local;
  pid_t id_;
  clockid_t clock_{};
  sigset_t blocked_{};
};

}  // namespace weft::detail
