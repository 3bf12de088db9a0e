#include "actor/census.hpp"

#include <chrono>
#include <vector>

#include <weft/actor/any_actor.hpp>
#include <weft/ext/service.hpp>
#include <weft/ext/sort.hpp>

#include "actor/activation.hpp"
#include "actor/shutdown.hpp"
#include "actor/survey.hpp"

namespace weft::actor_detail {

namespace {

class Census final : public ext::Service {
 public:
  Census() : shards(ext::loop_count(*ext::current_loop())) {
    for (std::size_t index = 0; index < shards.size(); ++index) {
      shards[index].loop = &ext::loop_at(index);
      shards[index].alone = shards.size() == 1;
    }
    // So that they are reported from zero, and never made under a mailbox's lock.
    overdrafts();
    dead_letters();
  }

  // The list keeps each actor alive until its turn, whatever those before it let go of.
  bool stop(bool orderly) noexcept override {
    const std::vector<AnyActor> actors = oldest_first();
    if (!actors.empty()) stop_all(actors, orderly);
    return !actors.empty();
  }

  void each_actor(ext::FunctionRef<void(ActorInfo&)> visit) override {
    for (Shard& shard : shards) survey(shard, visit);
  }

  std::vector<Shard> shards;

 private:
  std::vector<AnyActor> oldest_first() {
    std::vector<AnyActor> actors;
    for (Shard& shard : shards) {
      const ext::BiasedGuard guard(shard.lock);
      for (Cell& cell : shard.cells) actors.emplace_back(ext::Ref<Cell>::share(&cell));
    }
    if (shards.size() == 1) return actors;
    return ext::sorted_by(std::move(actors), [](const AnyActor& actor) { return actor.cell().birth; });
  }
};

// The clock orders births on different loops with no write that they share. It is the real one even in a
// simulation, whose own stands still. A handler hears of no new actor until it waits, so it reads it once.
std::int64_t next_birth() noexcept {
  Cell* const spawner = running_actor();
  std::int64_t unshared = 0;
  std::int64_t& last = spawner != nullptr ? spawner->activation->last_birth : unshared;
  if (last == 0) last = std::chrono::steady_clock::now().time_since_epoch().count();
  return ++last;
}

}  // namespace

Shard& find_local_shard() {
  ext::Loop& loop = ext::require_loop("spawn_actor");
  Shard& shard = ext::service<Census>(loop).shards[ext::index_of(loop)];
  detail::local.layer_state = &shard;
  return shard;
}

void enrol(Shard& shard, Cell& cell) noexcept {
  cell.shard = &shard;
  if (!shard.alone) cell.birth = next_birth();
  const ext::BiasedGuard guard(shard.lock);
  shard.cells.push_back(cell);
}

void strike_off(Cell& cell) noexcept {
  const ext::BiasedGuard guard(cell.shard->lock);
  if (cell.shard->unsurveyed == &cell) [[unlikely]]
    pass_over(*cell.shard);
  cell.Link<Shard>::unlink();
}

}  // namespace weft::actor_detail
