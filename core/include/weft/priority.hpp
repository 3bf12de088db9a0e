#pragma once

#include <type_traits>
#include <utility>

#include <weft/ext/run_context.hpp>

namespace weft {

namespace detail {

/// Gives the running code a priority for a block.
class PriorityScope {
 public:
  /// It may wait.
  explicit PriorityScope(Priority priority);
  PriorityScope(const PriorityScope&) = delete;
  PriorityScope& operator=(const PriorityScope&) = delete;
  ~PriorityScope();

 private:
  const Priority outer_ = ext::RunContext::current_priority();
};

}  // namespace detail

/// Calls `function` at this priority, which the tasks, callbacks and actors that it starts inherit. It counts
/// as a wait. On a thread that is no loop, the priority makes no difference.
template <class F>
std::invoke_result_t<F> with_priority(Priority priority, F&& function) {
  const detail::PriorityScope scope(priority);
  return std::forward<F>(function)();
}

namespace this_task {

/// The priority of the running task, callback or handler.
inline Priority priority() noexcept { return ext::RunContext::current_priority(); }

}  // namespace this_task

}  // namespace weft
