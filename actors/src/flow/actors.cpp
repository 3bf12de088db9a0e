#include <weft/flow/actors.hpp>

#include <stdexcept>

#include <weft/cancel.hpp>
#include <weft/task.hpp>

namespace weft::flow::detail {

void start_feeding(const AnyActor& actor, const SharedFunction<void()>& feed,
                   const SharedFunction<void(End)>& finish) {
  if (!actor) throw std::invalid_argument("flow::subscriber was given an empty reference");
  // The stream is the receiver's, and must outlive an actor or request that only sets it up.
  const std::size_t loop = ext::index_of(ext::require_loop("flow::subscriber"));
  spawn_on(loop, {.await_stack = true}, [actor, feed, finish] {
    CancelScope feeding;
    const Task<> watcher = spawn({.await_stack = true}, [&] {
      actor.join();
      feeding.cancel();
    });
    std::exception_ptr error = outcome_of(feed);
    if (actor.alive()) finish({std::move(error)});
  }).detach();
}

}  // namespace weft::flow::detail
