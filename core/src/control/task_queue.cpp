#include <stdexcept>

#include <weft/task_queue.hpp>
#include <weft/waiter.hpp>

namespace weft {

TaskQueue::TaskQueue(std::size_t concurrency) : jobs_("TaskQueue", concurrency, nullptr) {
  if (concurrency == 0) throw std::invalid_argument("a TaskQueue's concurrency must be at least 1");
}

void TaskQueue::join() {
  if (jobs_.includes_caller()) throw std::logic_error("a job cannot join its own TaskQueue");
  checkpoint();
  jobs_.wait_below(1);
  jobs_.check();
}

}  // namespace weft
