#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <source_location>
#include <type_traits>
#include <utility>

#include <weft/ext/function_ref.hpp>
#include <weft/ext/slot.hpp>
#include <weft/task.hpp>
#include <weft/time.hpp>

namespace weft {

enum class PollerKind : std::uint8_t {
  automatic,  ///< `WEFT_POLLER` if it is set; else io_uring where the kernel allows it; else epoll.
  epoll,
  io_uring,
};

struct Options {
  /// Zero means `WEFT_LOOPS` if it is set, else one for each core that affinity and the cgroup's quota allow.
  std::size_t loops = 0;
  PollerKind poller = PollerKind::automatic;
  /// Bytes of address space for each stack. Only the pages that are touched use memory.
  std::size_t stack_size = std::size_t{256} * 1024;
  /// How many `offload` jobs run at once. Zero means one for each allowed core.
  std::size_t offload_threads = 0;
  /// How many `blocking` jobs run at once.
  std::size_t blocking_threads = 64;
  /// A loop that is held for longer is reported, with a backtrace. From 4 ms; `hours::max()` means never.
  Delay stall_limit = std::chrono::milliseconds(100);
};

namespace detail {
void run(const Options& options, ext::FunctionRef<void()> main);
}

/// Starts the loops, with the calling thread as the first, and calls `function` there. Returns its result
/// once it has returned and no timer, I/O, job, runnable task or unhandled message is left; what is still
/// parked by then is cancelled and joined, and the remaining actors are stopped. If `function` throws,
/// everything is cancelled and joined at once, and `run` rethrows. Not on a loop.
template <class F>
std::invoke_result_t<F&> run(const Options& options, F&& function) {
  ext::Slot<std::invoke_result_t<F&>> result;
  detail::run(options, [&] { result.fill(function); });
  return result.take();
}

template <class F>
std::invoke_result_t<F&> run(F&& function) {
  return run(Options{}, std::forward<F>(function));
}

/// A runtime on threads of its own, for a program that owns `main`. Any thread may use it, but its own
/// tasks and jobs must not destroy it.
class Runtime {
 public:
  /// Waits, shielded, until the loops run. Throws `std::invalid_argument` for an option, or
  /// `std::system_error`.
  explicit Runtime(const Options& options = {});
  Runtime(const Runtime&) = delete;
  Runtime& operator=(const Runtime&) = delete;

  /// `shutdown` with no grace.
  ~Runtime();

  /// Starts `function` as a detached task on any loop. Throws `RuntimeStopped` after `shutdown`. Never waits.
  template <class F>
  Future<detail::TaskResult<F>> submit(F&& function,
                                       std::source_location origin = std::source_location::current()) {
    return start(std::forward<F>(function), origin).detach();
  }

  /// Runs `function` as a task on any loop, and waits for its result. Cancelling the caller cancels and joins
  /// it.
  template <class F>
  detail::TaskResult<F> block_on(F&& function,
                                 std::source_location origin = std::source_location::current()) {
    return start(std::forward<F>(function), origin).take();
  }

  /// Refuses new work, and ends as `run` does when its function has returned. After `grace` it cancels what
  /// is left. Waits, shielded, until the threads have ended; in one of its own tasks or jobs it returns at
  /// once. Of several calls, the grace that ends first applies.
  void shutdown(Delay grace = std::chrono::nanoseconds::max()) noexcept;

 private:
  struct State;

  template <class F>
  Task<detail::TaskResult<F>> start(F&& function, std::source_location origin) {
    return detail::launch(std::forward<F>(function), origin, [this](detail::TaskCore& task) { admit(task); });
  }
  void admit(detail::TaskCore& task);

  std::unique_ptr<State> state_;
};

/// Each of these throws `std::logic_error` on a thread that is no loop.
namespace this_loop {

/// From 0, the loop that `run` calls its function on, to `count() - 1`.
std::size_t index();

/// How many loops the runtime has.
std::size_t count();

}  // namespace this_loop

}  // namespace weft
