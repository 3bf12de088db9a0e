#include "offload/fork_join.hpp"

// This is the one function of oneTBB's headers that is not inlined here. Under its own name, the linker would
// take the instrumented copy of a program that uses oneTBB too, and the thread sanitizer would see false
// races.
#define fold_tree weft_fold_tree

#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>

namespace weft::detail {

void fork_join(std::size_t count, ForkedPart part, void* shared) {
  tbb::this_task_arena::isolate([&] {
    // A context of its own: were a caller's oneTBB loop cancelled, parts would be skipped in silence.
    tbb::task_group_context context(tbb::task_group_context::isolated);
    using Run = tbb::blocked_range<std::size_t>;
    tbb::parallel_for(Run(0, count), [&](const Run& run) { part(shared, run.begin(), run.end()); }, context);
  });
}

}  // namespace weft::detail
