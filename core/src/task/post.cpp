#include <weft/ext/post.hpp>

#include <weft/cancel.hpp>
#include <weft/task.hpp>

namespace weft::ext {

bool call_on(Loop& loop, FunctionRef<void()> function, FunctionRef<void()> on_queued) {
  Task<> task = detail::launch(function, std::source_location::current(),
                               [&](detail::TaskCore& core) { core.start_on(loop); });
  on_queued();
  try {
    task.wait();
  } catch (const Cancelled&) {
    task.cancel();
  }
  return shield([&] {
    task.wait();
    if (task.state() == FutureState::cancelled) return false;
    task.take();
    return true;
  });
}

}  // namespace weft::ext
