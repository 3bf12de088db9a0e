// The gdb script needs this file's types, so it has debug information in every build.
#include "actor/inspect.hpp"

#include <mutex>
#include <vector>

#include <weft/inspect.hpp>

#include "actor/activation.hpp"

namespace weft::actor_detail {

namespace {

/// It takes the actor's lock only if that is held up, so a busy one keeps its cache line and its bias.
ActorInfo describe(ActorCell& cell) {
  const ActorStats stats = stats_of(cell);
  ActorInfo actor{.id = reinterpret_cast<std::uintptr_t>(&cell),
                  .name = std::string(cell.label().name),
                  .stopping = !cell.open(),
                  .queued = stats.queued,
                  .waiting = stats.waiting,
                  .stashed = stats.stashed,
                  .overdrafts = stats.overdrafts,
                  .restarts = stats.restarts,
                  .capacity = cell.mailbox().capacity()};
  if (const ActorCell::Status status = cell.status; status >= ActorCell::Status::queued) {
    actor.state = status == ActorCell::Status::queued ? WorkState::ready : WorkState::running;
  } else if (status == ActorCell::Status::held) {
    const ext::BiasedGuard guard(cell.lock);
    const bool built = cell.stage != ActorCell::Stage::unbuilt;
    const Sender* const deferred = built ? find_cold_state(cell)->deferred.get() : nullptr;
    actor.state = WorkState::waiting;
    actor.waits_for = built ? awaited_room : "its supervisor";
    actor.object = reinterpret_cast<std::uintptr_t>(deferred != nullptr ? deferred->receiver.get() : nullptr);
  }
  return actor;
}

}  // namespace

// A loop may need the list's lock, so that is held for a few actors at a time. The walk begins with the
// newest, or it might never catch up with a spawner.
void describe_actors(ActorList& list, ext::FunctionRef<void(ActorInfo&)> visit) {
  constexpr std::size_t batch_size = 64;
  std::vector<ActorInfo> batch;
  batch.reserve(batch_size);
  const std::lock_guard turn(list.describing);
  ext::BiasedGuard guard(list.lock);
  list.next_to_describe = list.cells.empty() ? nullptr : &list.cells.back();
  while (list.next_to_describe != nullptr) {
    for (; list.next_to_describe != nullptr && batch.size() < batch_size; advance_description(list))
      batch.push_back(describe(*list.next_to_describe));
    guard.unlock();
    for (ActorInfo& actor : batch) visit(actor);
    batch.clear();
    guard.relock();
  }
}

void advance_description(ActorList& list) noexcept {
  ext::List<ActorCell, ActorList>::Iterator older(list.next_to_describe);
  list.next_to_describe = --older != list.cells.end() ? &*older : nullptr;
}

const metrics::Counter& overdrafts() {
  static const metrics::Counter counter("weft_mailbox_overdrafts_total",
                                        "Messages admitted past a mailbox's capacity to break a cycle.");
  return counter;
}

const metrics::Counter& dead_letters() {
  static const metrics::Counter counter("weft_dead_letters_total", "Messages that no actor will handle.");
  return counter;
}

}  // namespace weft::actor_detail
