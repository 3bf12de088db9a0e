// How actors share real loops.
#include <thread>

#include <weft/runtime.hpp>
#include <weft/scope.hpp>

#include "actors.hpp"

namespace weft::test {
namespace {

TEST(Scheduling, AnIdleLoopRobsOneThatIsStuckInAHandler) {
  run({.loops = 2}, [] {
    for (int round = 0; round < 20; ++round) {
      std::atomic<bool> ran{false};
      const auto left_behind = doer();
      doer().ask(Do([&] {
        left_behind.send(Do([&] { ran = true; }));
        while (!ran) std::this_thread::yield();
      }));
      EXPECT_TRUE(ran);
    }
  });
}

TEST(Scheduling, APinnedActorRunsOnItsLoopAlone) {
  struct Homebody {
    Homebody() { handle(0); }
    ~Homebody() { handle(0); }
    static void handle(int /*number*/) { EXPECT_EQ(this_loop::index(), 2); }
  };
  for_seeds({.seeds = 20, .loops = 3}, [] {
    const auto actor = spawn_actor<Homebody>({.loop = 2});
    for (int i = 0; i < 5; ++i) spawn_on(some_loop(), [&] { actor.send(i); }).get();
  });
}

TEST(Scheduling, AFloodOfMessagesStarvesNeitherTimersNorOtherActors) {
  struct Spinner {
    ActorRef<Spinner> peer{};
    void handle(ActorRef<Spinner> other) { peer = std::move(other); }
    void handle(int turn) const { static_cast<void>(peer.try_send(turn)); }
  };
  for (const Numbers& peers : {Numbers{1, 0, 2}, Numbers{0, 1, 2}})
    run({.loops = 1}, [&] {
      const std::vector actors{spawn_actor<Spinner>(), spawn_actor<Spinner>(), spawn_actor<Spinner>()};
      const auto bystander = doer();
      bystander.send(1);
      for (int from = 0; from < 3; ++from) actors[from].send(actors[peers[from]]);
      for (const auto& actor : actors) actor.send(0);
      sleep_for(5ms);
      EXPECT_EQ(bystander.ask(2), 2);
      for (const auto& actor : actors) actor.stop();
    });
}

TEST(Scheduling, NeitherActorsNorTasksPileUpBehindTheOthersThatMakeThem) {
  run({.loops = 1}, [] {
    expect_flat_memory([] {
      for (int i = 0; i < 3; ++i) doer().send(i);
    });
    const auto actor = doer();
    std::function<void()> again;
    int left = sanitized ? 2000 : 500'000;
    int waiting = 0;
    int most_waiting = 0;
    Event done;
    again = [&] {
      for (int i = 0; i < 3; ++i) spawn([&] { --waiting; }).detach();
      most_waiting = std::max(most_waiting, waiting += 3);
      --left > 0 ? actor.send(again) : done.set();
    };
    actor.send(again);
    done.wait();
    EXPECT_LT(most_waiting, 10'000);
    actor.stop();
    actor.join();
  });
}

/// Checks that each sender's numbers rise.
struct Ledger {
  std::vector<int> latest = std::vector<int>(64, -1);
  int count = 0;

  struct Count {};
  int handle(Count /*count*/) const { return count; }
  int handle(std::pair<int, int> entry) {
    ++count;
    EXPECT_LT(std::exchange(latest[entry.first], entry.second), entry.second);
    return entry.second;
  }
};

void ask_from_everywhere(int rounds, std::size_t capacity) {
  const auto ledger = spawn_actor<Ledger>({.capacity = capacity});
  scope([&](Scope& tasks) {
    for (int sender = 0; sender < 64; ++sender) {
      tasks.spawn_on(sender % 2, [&, sender] {
        for (int number = 0; number < 3 * rounds; number += 3) {
          EXPECT_EQ(ledger.ask(std::pair(sender, number)), number);
          if (number % 5 != 0) continue;
          {
            const auto given_up = spawn([&] { ledger.ask(std::pair(sender, number + 1)); });
            yield();
          }
          ledger.send(std::pair(sender, number + 2));
        }
      });
    }
  });
  ledger.stop();
  ledger.join();
  EXPECT_EQ(ledger.stats().waiting, 0);
}

TEST(Scheduling, AHotActorAnswersEveryLoopAndKeepsEachSendersOrder) {
  for_seeds({.seeds = 20}, [] { ask_from_everywhere(10, 1 + testing::random(100)); });
  run({.loops = 2}, [] {
    for (const std::size_t capacity : {20, 1024}) ask_from_everywhere(sanitized ? 100 : 2000, capacity);
  });
}

TEST(Scheduling, AFloodFromEveryLoopArrivesWholeAndInOrder) {
  run({.loops = 2}, [] {
    constexpr int rounds = sanitized ? 500 : 50'000;
    const auto ledger = spawn_actor<Ledger>();
    scope([&](Scope& tasks) {
      for (int sender = 0; sender < 64; ++sender) {
        tasks.spawn_on(sender % 2, [&, sender] {
          for (int number = 0; number < rounds; ++number) ledger.send(std::pair(sender, number));
        });
      }
    });
    EXPECT_EQ(ledger.ask(Ledger::Count{}), 64 * rounds);
  });
}

TEST(Scheduling, LargeMessagesAreHandledBeforeManyMoreAreMade) {
  struct Sink {
    int& under_way;
    void handle(const std::string& /*bulk*/) const { --under_way; }
  };
  int under_way = 0;
  int most = 0;
  in_order([&] {
    const auto sink = spawn_actor<Sink>(std::ref(under_way));
    for (int i = 0; i < 200; ++i) {
      sink.send(std::string(30'000, 'x'));
      most = std::max(most, ++under_way);
    }
  });
  EXPECT_EQ(under_way, 0);
  EXPECT_LE(most, 8);
}

// Some are counted under the lock's bias and some atomically, and each kind is dropped in both ways.
TEST(Scheduling, ReferencesMadeAndDroppedOnAnyThreadEndTheActorWithTheLast) {
  run({.loops = 2}, [] {
    for (int round = 0; round < 200; ++round) {
      auto actor = doer();
      const WeakRef<Doer> weak(actor);
      for (int i = 0; i < 100; ++i) actor.ask(i);
      std::vector here(300, actor);
      std::vector there(round, actor);
      const Task<> other = spawn_on(1, [&] {
        const std::vector more(there);
        there.clear();
      });
      here.clear();
      other.get();
      EXPECT_EQ(actor.ask(1), 1);
      actor = {};
      with_timeout(60s, [&] {
        while (weak.lock()) sleep_for(100us);
      });
    }
  });
}

TEST(Scheduling, AMessageMayDropAReferenceToItsReceiverAsItIsMoved) {
  struct Clumsy {
    explicit Clumsy(AnyActor its_actor) : actor(std::move(its_actor)) {}
    // NOLINTNEXTLINE(performance-move-constructor-init): the copy is the point
    Clumsy(Clumsy&& other) noexcept : actor(other.actor) { other.actor = {}; }
    AnyActor actor;
  };
  struct Counter {
    int count = 0;
    int handle(const Clumsy& /*message*/) { return ++count; }
  };
  run({.loops = 1}, [] {
    for (int round = 0; round < 5000; ++round) {
      const auto counter = spawn_actor<Counter>();
      counter.send(Clumsy(counter));
      ASSERT_EQ(counter.ask(Clumsy(counter)), 2);
    }
  });
}

TEST(Scheduling, AnIdleActorTakesAtMost160Bytes) {
  if (sanitized) GTEST_SKIP() << "sanitizers pad every block";
  run({.loops = 2}, [] {
    constexpr std::size_t count = 500'000;
    const std::size_t before = resident_bytes();
    std::vector<ActorRef<Doer>> actors(count);
    for (auto& actor : actors) (actor = doer()).ask(1);
    EXPECT_LE(resident_bytes(), before + 160 * count);
  });
}

TEST(Scheduling, ALongChainOfActorsEndsWithoutRecursion) {
  struct Link {
    AnyActor next;
  };
  run({.loops = 2}, [] {
    ActorRef<Doer> first = doer();
    const WeakRef<Doer> tail = first;
    AnyActor head = std::move(first);
    for (int i = 0; i < (sanitized ? 20'000 : 500'000); ++i) head = spawn_actor<Link>(head);
    head = {};
    while (tail.lock()) sleep_for(1ms);
    EXPECT_FALSE(tail.lock());
  });
}

}  // namespace
}  // namespace weft::test
