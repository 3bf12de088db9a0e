#include "actor/actor_list.hpp"

#include <chrono>
#include <vector>

#include <weft/actor/any_actor.hpp>
#include <weft/ext/service.hpp>
#include <weft/ext/sort.hpp>
#include <weft/inspect.hpp>

#include "actor/activation.hpp"
#include "actor/inspect.hpp"
#include "actor/shutdown.hpp"

namespace weft::actor_detail {

namespace {

class ActorService final : public ext::Service {
 public:
  ActorService() : lists(ext::loop_count(*ext::current_loop())) {
    for (std::size_t index = 0; index < lists.size(); ++index) {
      lists[index].loop = &ext::loop_at(index);
      lists[index].alone = lists.size() == 1;
    }
    // So that they are reported from zero, and never made under a mailbox's lock.
    overdrafts();
    dead_letters();
    bytes_sent = 0;  // Or an earlier simulation on this thread would change this one.
  }

  // The vector keeps each actor alive until it is stopped, whatever references the others drop.
  bool stop(bool orderly) noexcept override {
    const std::vector<AnyActor> actors = oldest_first();
    if (!actors.empty()) stop_all(actors, orderly);
    return !actors.empty();
  }

  void add_stats(Stats& stats, const StatsOptions& options,
                 ext::FunctionRef<double(std::uintptr_t)> load_of) override {
    add_actor_stats(lists, stats, options.top, load_of);
  }
  void add_to_dump(Dump& dump) override { add_actors(lists, dump); }
  std::string name_of(std::uintptr_t id) override { return actor_label(lists, id); }

  std::vector<ActorList> lists;

 private:
  std::vector<AnyActor> oldest_first() {
    std::vector<AnyActor> actors;
    for (ActorList& list : lists) {
      const ext::BiasedGuard guard(list.lock);
      for (ActorCell& cell : list.cells) actors.emplace_back(ext::Ref<ActorCell>::share(&cell));
    }
    if (lists.size() == 1) return actors;
    return ext::sorted_by(std::move(actors), [](const AnyActor& actor) { return actor.cell().spawn_order; });
  }
};

// The clock orders spawns on different loops with no shared counter. It is the real clock even in a
// simulation, where virtual time stands still. A handler hears of no new actor until it waits, so it reads
// the clock once.
std::int64_t next_spawn_order() noexcept {
  ActorCell* const spawner = running_actor();
  std::int64_t unshared = 0;
  std::int64_t& last = spawner != nullptr ? spawner->activation->last_spawn_order : unshared;
  if (last == 0) last = std::chrono::steady_clock::now().time_since_epoch().count();
  return ++last;
}

}  // namespace

ActorList& find_local_list() {
  ext::Loop& loop = ext::require_loop("spawn_actor");
  ActorList& list = ext::service<ActorService>(loop).lists[ext::index_of(loop)];
  detail::local.layer_state = &list;
  return list;
}

void add_to_list(ActorList& list, ActorCell& cell) noexcept {
  cell.list = &list;
  if (!list.alone) cell.spawn_order = next_spawn_order();
  const ext::BiasedGuard guard(list.lock);
  list.cells.push_back(cell);
}

void remove_from_list(ActorCell& cell) noexcept {
  const ext::BiasedGuard guard(cell.list->lock);
  if (cell.list->next_to_describe == &cell) [[unlikely]]
    advance_description(*cell.list);
  cell.Link<ActorList>::unlink();
}

}  // namespace weft::actor_detail
