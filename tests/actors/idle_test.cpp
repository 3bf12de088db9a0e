// What an idle timeout must wait for.
#include <weft/combinators.hpp>

#include "actors/actors.hpp"

namespace weft::test {
namespace {

TEST(IdleTimeout, SparesAnActorBetweenItsLookupAndTheSend) {
  for (const bool supervised : {false, true}) {
    for_seeds({.seeds = 100}, [&] {
      const Registry<int, Doer> registry;
      const Supervisor supervisor;
      Numbers seen;
      int made = 0;
      const auto make = [&] {
        ++made;
        const ActorOptions options{.idle_timeout = 1ms};
        auto actor = supervised ? supervisor.spawn<Doer>(options, &seen) : doer(options, &seen);
        sleep_for(testing::random(3) * 1ms);
        return actor;
      };
      const auto call = [&] {
        for (int round = 0; round < 10; ++round) {
          {
            const auto actor = registry.get_or(0, make);
            sleep_for(testing::random(31) * 100us);
            actor.send(round);
          }
          sleep_for(testing::random(31) * 1ms);
        }
      };
      all(spawn_anywhere(call), spawn_anywhere(call), spawn_anywhere(call));
      sleep_for(5ms);
      EXPECT_EQ(seen.size(), 30);
      EXPECT_GT(made, 1);
      EXPECT_EQ(registry.size(), 0);
    });
  }
}

TEST(IdleTimeout, StopsARegisteredActorWhoseReferenceIsOnlyKept) {
  in_order([] {
    const Registry<int, Doer> registry;
    const Stopwatch watch;
    registry.get_or_spawn(0, ActorOptions{.idle_timeout = 30ms}).join();
    EXPECT_EQ(watch.ms(), 1000);
  });
}

TEST(IdleTimeout, PutsOffTheStopOfAHandlerThatALookupOvertakes) {
  struct Saver {
    Numbers* saved;
    int total = 0;
    void handle(int number) { total += number; }
    void handle(Idle /*idle*/) const {
      sleep_for(10ms);
      saved->push_back(total);
      self(this).stop();
    }
  };
  in_order([] {
    Numbers saved;
    const Registry<int, Saver> registry;
    registry.get_or_spawn(0, ActorOptions{.idle_timeout = 20ms}, &saved);
    sleep_for(25ms);
    {
      const auto actor = registry.find(0);
      sleep_for(10ms);
      actor.send(7);
    }
    sleep_for(40ms);
    EXPECT_EQ(saved, (Numbers{0, 7}));
    EXPECT_EQ(registry.size(), 0);
  });
}

TEST(IdleTimeout, StartsWhenTheLastReplyHasBeenSent) {
  struct Batcher {
    std::vector<Reply<>>* pending;
    void handle(int /*number*/, Reply<> reply) const { pending->push_back(std::move(reply)); }
  };
  in_order([] {
    std::vector<Reply<>> pending;
    const Stopwatch watch;
    const auto actor = spawn_actor<Batcher>({.idle_timeout = 20ms}, &pending);
    auto answered = spawn([&] { actor.ask(1); });
    auto abandoned = spawn([&] { actor.ask(2); });
    sleep_for(100ms);
    EXPECT_TRUE(pending.front().set_value());
    answered.get();
    sleep_for(100ms);
    EXPECT_TRUE(actor.alive());
    abandoned.cancel();
    actor.join();
    EXPECT_EQ(watch.ms(), 220);
  });
}

TEST(IdleTimeout, StillTellsAnActorThatOwesReplies) {
  struct Batcher {
    Reply<> pending{};
    void handle(int /*number*/, Reply<> reply) { pending = std::move(reply); }
    void handle(Idle /*idle*/) { pending.set_value(); }
  };
  in_order([] {
    const Stopwatch watch;
    spawn_actor<Batcher>({.idle_timeout = 20ms}).ask(1);
    EXPECT_EQ(watch.ms(), 20);
  });
}

}  // namespace
}  // namespace weft::test
