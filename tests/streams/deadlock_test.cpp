// Cycles of waits that pass through flows, above all through hot ones.
#include <functional>

#include <weft/actor.hpp>
#include <weft/combinators.hpp>

#include "flows.hpp"

namespace weft::test {
namespace {

/// More than all the buffers of any chain here hold.
constexpr int many = 4000;

int same(int item) { return item; }

/// Each passes on the items of its source.
using Stage = Flow<int> (*)(const Flow<int>&);
const Stage stages[] = {
    [](const Flow<int>& in) { return in; },
    [](const Flow<int>& in) -> Flow<int> { return in.hop({.capacity = 8}); },
    [](const Flow<int>& in) { return in.map_concurrent(&same, 3); },
    [](const Flow<int>& in) { return in.flat_map([](int item) -> Flow<int> { return flow::of(item); }, 3); },
    [](const Flow<int>& in) { return in.timeout(1h); },
    [](const Flow<int>& in) -> Flow<int> { return in.share(); },
    [](const Flow<int>& in) { return flow::from(in.publisher(), 8); },
    [](const Flow<int>& in) {
      return in.group_by([](int) { return 0; }, {.capacity = 8}).flat_map([](const auto& all) {
        return all.items;
      });
    },
};

using Call = std::function<void()>;

struct Counter {
  int seen = 0;

  void handle(const Call& call) const { call(); }
  int handle(int /*item*/) { return ++seen; }
  void handle(const flow::End& /*end*/) const {}
};

void publish_many(const flow::Broadcast<int>& hot) {
  hot.wait_for_subscribers(1);
  for (int item = 0; item < many; ++item) hot.publish(item);
  hot.complete();
}

TEST(FlowCycle, AnUpstreamThatSendsToTheReadingActorGetsAnOverdraft) {
  for_seeds({.seeds = 3}, [] {
    for (const Stage stage : stages) {
      const auto actor = spawn_actor<Counter>({.capacity = 2});
      const Flow<int> sending = numbers(20).map([&](int item) { return actor.send(item), item; });
      actor.ask(Call([&] { EXPECT_EQ(stage(sending).count(), 20); }));
      EXPECT_EQ(actor.ask(0), 21);
    }
  });
}

TEST(FlowCycle, AnUpstreamThatAsksTheReadingActorGetsDeadlock) {
  for_seeds({.seeds = 3}, [] {
    for (const Stage stage : stages) {
      const auto actor = spawn_actor<Counter>();
      const Flow<int> asking = numbers(1).map([&](int item) { return actor.ask(item); });
      EXPECT_THROW(actor.ask(Call([&] { stage(asking).count(); })), Deadlock);
    }
  });
}

void send_back_to_the_publisher() {
  for (const Stage stage : stages) {
    const flow::Broadcast<int> hot;
    const auto actor = spawn_actor<Counter>({.capacity = 2});
    const Task<> reader = spawn_on(1, [&] {
      for (const int item : stage(hot)) actor.send(item);
    });
    actor.ask(Call([&] { publish_many(hot); }));
    reader.get();
    EXPECT_EQ(actor.ask(0), many + 1);
  }
}

TEST(FlowCycle, ASubscriberThatSendsToThePublishingActorGetsAnOverdraft) {
  for_seeds({.seeds = 2}, send_back_to_the_publisher);
  run({.loops = 2}, send_back_to_the_publisher);
}

TEST(FlowCycle, AnActorMayPublishToItsOwnMailbox) {
  for_seeds({.seeds = 3}, [] {
    const flow::Broadcast<int> hot;
    const auto actor = spawn_actor<Counter>({.capacity = 2});
    hot.subscribe(flow::subscriber<int>(actor));
    actor.ask(Call([&] { publish_many(hot); }));
    sleep_for(1s);
    EXPECT_EQ(actor.ask(0), many + 1);
  });
}

TEST(FlowCycle, ASubscriberThatAsksThePublishingActorGetsDeadlock) {
  for_seeds({.seeds = 2}, [] {
    for (const Stage stage : stages) {
      const flow::Broadcast<int> hot;
      const auto actor = spawn_actor<Counter>();
      const Task<> reader = spawn([&] { stage(hot).for_each([&](int item) { actor.ask(item); }); });
      actor.ask(Call([&] { publish_many(hot); }));
      EXPECT_THROW(reader.get(), Deadlock);
    }
  });
}

TEST(FlowCycle, TwoBroadcastsThatFillEachOtherGetDeadlock) {
  for_seeds({.seeds = 10}, [] {
    const flow::Broadcast<int> left(1);
    const flow::Broadcast<int> right;
    const auto doubling = [](const flow::Broadcast<int>& from, const flow::Broadcast<int>& to) {
      return spawn_anywhere([&] {
        from.buffered({.capacity = 4}).for_each([&](int item) { to.publish(item) && to.publish(item); });
      });
    };
    Task<> back = doubling(right, left);
    right.wait_for_subscribers(1);
    left.publish(0);
    EXPECT_THROW(race(doubling(left, right), std::move(back)), Deadlock);
  });
}

TEST(FlowCycle, ASlowReaderOrSourceIsNoCycle) {
  for_seeds({.seeds = 2}, [] {
    for (const Stage stage : stages) {
      const Flow<int> slow = numbers(many).map([](int item) {
        if (item % 1900 == 0) sleep_for(20s);
        return item;
      });
      int seen = 0;
      stage(slow.share()).for_each([&](int) {
        if (seen++ % 1900 == 1) sleep_for(20s);
      });
      EXPECT_EQ(seen, many);
    }
  });
}

}  // namespace
}  // namespace weft::test
