// The gdb script needs this file's types, so it has debug information in every build.
#include "actor/inspect.hpp"

#include <algorithm>
#include <mutex>
#include <unordered_map>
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

/// Keeps the `size` actors for which `field` is greatest, and not zero, in falling order.
template <class Field>
void rank(std::vector<ActorInfo>& top, std::size_t size, const ActorInfo& actor, Field ActorInfo::* field) {
  if (actor.*field == 0) return;
  const auto place = std::ranges::upper_bound(top, actor.*field, std::greater<>(), field);
  if (static_cast<std::size_t>(place - top.begin()) >= size) return;
  top.insert(place, actor);
  if (top.size() > size) top.pop_back();
}

void each_actor(std::span<ActorList> lists, ext::FunctionRef<void(ActorInfo&)> visit) {
  for (ActorList& list : lists) describe_actors(list, visit);
}

}  // namespace

void add_actor_stats(std::span<ActorList> lists, Stats& stats, std::size_t top,
                     ext::FunctionRef<double(std::uintptr_t)> load_of) {
  each_actor(lists, [&](ActorInfo& actor) {
    ++stats.actors;
    stats.messages += actor.queued;
    stats.deepest_mailbox = std::max(stats.deepest_mailbox, actor.queued);
    stats.waiting_senders += actor.waiting;
    actor.load = load_of(actor.id);
    rank(stats.fullest, top, actor, &ActorInfo::queued);
    rank(stats.busiest, top, actor, &ActorInfo::load);
  });
}

void add_actors(std::span<ActorList> lists, Dump& dump) {
  std::unordered_map<std::uintptr_t, const TaskInfo*> handlers;
  for (const TaskInfo& task : dump.tasks) handlers.emplace(task.id, &task);
  each_actor(lists, [&](ActorInfo& actor) {
    if (const auto found = handlers.find(actor.id);
        found != handlers.end() && actor.state == WorkState::running) {
      actor.state = found->second->state;
      actor.waits_for = found->second->waits_for;
      actor.object = found->second->object;
    }
    dump.actors.push_back(std::move(actor));
  });
}

std::string actor_label(std::span<ActorList> lists, std::uintptr_t id) {
  std::string label;
  each_actor(lists, [&](const ActorInfo& actor) {
    if (actor.id == id) label = ext::Label{"actor", actor.name}.text();
  });
  return label;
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
