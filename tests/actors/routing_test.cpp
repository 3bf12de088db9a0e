// Pools, registries, topics and probes.
#include <set>

#include <weft/runtime.hpp>
#include <weft/scope.hpp>

#include "actors.hpp"

namespace weft::test {
namespace {

struct Tally : Doer {
  using Doer::handle;
  int count = 0;
  int handle(long amount) { return count += static_cast<int>(amount); }
};

Numbers counts(const ActorPool<Tally>& pool) {
  Numbers result;
  for (const auto& worker : pool.workers()) result.push_back(worker.alive() ? worker.ask(0L) : -1);
  return result;
}

TEST(ActorPool, TakesTurnsAndPassesOverThoseThatHaveStopped) {
  in_order([] {
    const auto pool = spawn_pool<Tally>({.size = 3});
    for (int i = 0; i < 6; ++i) pool.send(1L);
    EXPECT_EQ(counts(pool), (Numbers{2, 2, 2}));
    pool.workers()[1].stop();
    for (int i = 0; i < 6; ++i) pool.ask(1L);
    EXPECT_EQ(pool.broadcast(10L), 2);
    EXPECT_EQ(counts(pool), (Numbers{15, -1, 15}));
    pool.stop();
    pool.join();
    EXPECT_THROW(pool.send(1L), ActorStopped);
    EXPECT_THROW(ActorPool<Tally>({}), std::invalid_argument);
  });
}

TEST(ActorPool, FindsTheLeastLoaded) {
  in_order([] {
    Event go;
    const auto pool = spawn_pool<Tally>({.size = 3, .routing = Routing::least_loaded});
    for (const int busy : {0, 2}) pool.workers()[busy].send(Do([&] { go.wait(); }));
    settle();
    for (int i = 0; i < 5; ++i) pool.ask(1L);
    go.set();
    EXPECT_EQ(counts(pool), (Numbers{0, 5, 0}));
  });
}

TEST(ActorPool, SpreadsKeysAndKeepsEachWithOneWorker) {
  in_order([] {
    const auto pool = spawn_pool<Tally>({.size = 4});
    for (int key = 0; key < 4000; key += 4) pool.by_key(key).send(1L);
    for (const int count : counts(pool)) EXPECT_NEAR(count, 250, 50);
    EXPECT_TRUE(pool.by_key("ann") == pool.by_key(std::string("ann")));
  });
}

/// There must never be two.
struct Only : Doer {
  Only(std::atomic<int>* its_living, void (*its_pause)()) : living(its_living), pause(its_pause) {
    EXPECT_EQ(++*living, 1);
    pause();
  }
  Only(const Only&) = delete;
  ~Only() {
    pause();
    --*living;
  }
  std::atomic<int>* living;
  void (*pause)();
};

void contend_for_one_key(int rounds, void (*pause)()) {
  std::atomic<int> living{0};
  const Registry<std::string, Only> registry;
  scope([&](Scope& tasks) {
    for (std::size_t task = 0; task < 4; ++task) {
      tasks.spawn_on(task % 2, [&] {
        for (int round = 0; round < rounds; ++round) {
          const auto actor = registry.get_or_spawn("key", &living, pause);
          pause();
          if (round % 2 == 0) actor.stop();
        }
      });
    }
  });
  const auto last = registry.get_or_spawn("key", &living, pause);
  EXPECT_TRUE(registry.find("key") == last);
  last.stop();
  last.join();
  EXPECT_FALSE(registry.find("key"));
}

TEST(Registry, NeverHasTwoActorsForOneKey) {
  for_seeds({.seeds = 100}, [] { contend_for_one_key(4, dawdle); });
  run({.loops = 2}, [] { contend_for_one_key(1000, yield); });
}

TEST(Registry, ForgetsWhatHasEndedFailedOrBeenRemoved) {
  in_order([] {
    WeakRef<Doer> kept;
    {
      const Registry<int, Doer> registry;
      registry.get_or_spawn(1, ActorOptions{.idle_timeout = 1s});
      const WeakRef<Doer> removed = registry.get_or_spawn(2);
      kept = registry.get_or_spawn(3);
      EXPECT_EQ(thrown_by([&] { registry.get_or(4, []() -> ActorRef<Doer> { fail_with("no"); }); }), "no");
      EXPECT_EQ(registry.size(), 3);
      EXPECT_TRUE(registry.remove(2));
      EXPECT_FALSE(registry.remove(2));
      sleep_for(2s);
      EXPECT_EQ(registry.size(), 1);
      EXPECT_FALSE(removed.lock());
      EXPECT_TRUE(kept.lock());
    }
    settle();
    EXPECT_FALSE(kept.lock());
  });
}

TEST(Topic, ReachesThoseWithRoomFirstAndForgetsThoseThatHaveStopped) {
  in_order([] {
    Event go;
    Numbers slow_seen;
    const Topic<int> topic;
    const auto slow = doer({.capacity = 1}, &slow_seen);
    testing::Probe<int> quick;
    EXPECT_TRUE(topic.subscribe(slow));
    EXPECT_FALSE(topic.subscribe(slow));
    topic.subscribe(quick.recipient());
    hold(slow, go);
    EXPECT_EQ(topic.publish(0), 2);
    const auto second = spawn([&] { return topic.publish(1); });
    EXPECT_EQ((Numbers{quick.receive(), quick.receive()}), up_to(2));
    EXPECT_FALSE(second.done());
    go.set();
    EXPECT_EQ(second.get(), 2);
    slow.stop();
    slow.join();
    EXPECT_EQ(slow_seen, up_to(2));
    EXPECT_EQ(topic.size(), 1);
    EXPECT_TRUE(topic.unsubscribe(quick.recipient()));
    EXPECT_EQ(topic.publish(2), 0);
    quick.expect_none(1s);
  });
}

TEST(Probe, AnswersAsksAndSaysWhatWasMissed) {
  in_order([] {
    testing::Probe<int, std::string> probe;
    const auto asker = spawn([&] { return probe.recipient().ask(1); });
    auto [number, reply] = probe.receive_ask();
    reply.set_value(std::to_string(number));
    EXPECT_EQ(asker.get(), "1");
    EXPECT_EQ(thrown_by([&] { probe.receive(); }), "no int came in time");
    probe.recipient().send(2);
    EXPECT_THROW(probe.expect_none(1s), testing::ProbeFailed);
  });
}

}  // namespace
}  // namespace weft::test
