#include <weft/combinators.hpp>
#include <weft/ext/sort.hpp>
#include <weft/runtime.hpp>
#include <weft/scope.hpp>

#include "actors.hpp"

namespace weft::test {
namespace {

TEST(Deadlock, NamesTheActorsOfACycleOfAsks) {
  for_seeds({.seeds = 20}, [] {
    Numbers seen;
    const auto a = doer({.name = "a"}, &seen);
    const auto b = doer({.name = "b"});
    const auto c = doer({.name = "c"});
    EXPECT_EQ(thrown_by([&] { a.ask(Do([&] { a.ask(1); })); }), "deadlock: actor a asks actor a");
    EXPECT_EQ(thrown_by([&] { a.ask(Do([&] { b.ask(Do([&] { c.ask(Do([&] { a.ask(2); })); })); })); }),
              "deadlock: actor c asks actor a, which asks actor b, which asks actor c");
    a.ask(3);
    EXPECT_EQ(seen, Numbers{3});
  });
}

TEST(Deadlock, CoversJoinsAndConstructors) {
  struct Child {
    explicit Child(const ActorRef<Doer>& parent) { parent.ask(1); }
  };
  for_seeds({.seeds = 20}, [] {
    const auto a = doer({.name = "a"});
    const auto b = doer({.name = "b"});
    EXPECT_THROW(a.ask(Do([&] { a.join(); })), Deadlock);
    EXPECT_EQ(thrown_by([&] { a.ask(Do([&] { b.ask(Do([&] { a.join(); })); })); }),
              "deadlock: actor b joins actor a, which asks actor b");
    EXPECT_EQ(
        thrown_by([&] { a.ask(Do([&] { spawn_actor<Child>({.name = "c", .loop = some_loop()}, a); })); }),
        "deadlock: actor c asks actor a, which constructs actor c");
    EXPECT_THROW(a.ask(Do([&] { spawn([&] { spawn_actor<Child>(a); }).get(); })), Deadlock);
  });
}

TEST(Deadlock, IsSeenThroughTasksThatTheHandlerJoins) {
  using Join = std::function<void(const Do&)>;
  const std::vector<Join> joins{
      [](const Do& work) { spawn(work).get(); },
      [](const Do& work) { scope([&](Scope& tasks) { tasks.spawn(work); }); },
      [](const Do& work) { all(spawn([] { doer().ask(Do([] { sleep_for(1s); })); }), spawn(work)); },
      [](const Do& work) {
        spawn([&] {
          const auto inner = spawn(work);
          sleep_for(1s);
          inner.get();
        }).get();
      }};
  for (const Join& join : joins) {
    for_seeds({.seeds = 30}, [&] {
      Numbers seen;
      const auto a = doer({.capacity = 1}, &seen);
      const auto b = doer();
      const Do flood = [&] {
        for (int i = 0; i < 5; ++i) a.send(i);
      };
      EXPECT_THROW(a.ask(Do([&] { join([&] { a.ask(Do([] {})); }); })), Deadlock);
      EXPECT_THROW(a.ask(Do([&] { join([&] { b.ask(Do([&] { a.ask(Do([] {})); })); }); })), Deadlock);
      a.ask(Do([&] { join(flood); }));
      a.ask(Do([&] { join([&] { b.ask(flood); }); }));
      a.ask(0);
      EXPECT_EQ(seen.size(), 11);
    });
  }
}

TEST(Deadlock, IsSeenThroughATaskThatIsNotTheFirstToWaitOrIsJoinedUnderAShield) {
  in_order([] {
    Numbers seen;
    const auto a = doer({.capacity = 1}, &seen);
    const auto worker = doer();
    const Do work = [&] {
      for (int i = 0; i < 5; ++i) a.send(i);
      worker.stop();
    };
    const auto other = doer();
    a.ask(Do([&] {
      all(spawn([&] { other.join(); }), spawn([&] {
            worker.ask(work);
            other.stop();
          }));
    }));
    a.ask(5);
    EXPECT_EQ(seen, up_to(6));

    const auto b = doer();
    a.send(Do([&] {
      const auto task = spawn([&] {
        sleep_for(1s);
        EXPECT_THROW(b.ask(1), Deadlock);
      });
      shield([&] { task.get(); });
    }));
    settle();
    b.ask(Do([&] {
      a.kill();
      a.join();
    }));
  });
}

TEST(Deadlock, IsSeenWhenATaskIsJoinedAfterItsAskHasBeenForwarded) {
  struct Front {
    ActorRef<Doer> back;
    void handle(Do work, Reply<> reply) const { back.forward(std::move(work), std::move(reply)); }
  };
  for_seeds({.seeds = 10}, [] {
    const auto a = doer();
    const auto front = spawn_actor<Front>(doer());
    const Do ask_and_join_late = [&] {
      const auto task = spawn([&] { front.ask(Do([&] { a.ask(1); })); });
      settle();
      task.get();
    };
    EXPECT_THROW(a.ask(ask_and_join_late), Deadlock);
  });
}

TEST(Deadlock, IsNoFalseAlarmForATaskThatTheHandlerCanDoWithout) {
  for_seeds({.seeds = 30}, [] {
    const auto a = doer({.capacity = 1});
    Future<int> answer;
    a.ask(Do([&] {
      answer = spawn([&] {
                 for (int i = 0; i < 5; ++i) a.send(i);
                 return a.ask(5);
               }).detach();
      spawn([] { sleep_for(1s); }).get();
      first_settled(answer, spawn([] { sleep_for(1s); }));
    }));
    EXPECT_EQ(answer.get(), 5);
    EXPECT_EQ(a.stats().overdrafts, 0);
  });
}

/// Each actor of a ring asks the next at the same moment. Returns how many were told of a deadlock.
int ask_in_a_ring(std::size_t size) {
  std::vector<ActorRef<Doer>> ring(size);
  for (std::size_t i = 0; i < size; ++i) ring[i] = doer({.loop = i % this_loop::count()});
  std::atomic<std::size_t> arrived{0};
  std::atomic<int> deadlocks{0};
  Event all_here;
  scope([&](Scope& tasks) {
    for (std::size_t i = 0; i < size; ++i) {
      const Do ask_next = [&, i] {
        if (++arrived == size) all_here.set();
        all_here.wait();
        if (contains(thrown_by([&] { ring[(i + 1) % size].ask(1); }), "deadlock")) ++deadlocks;
      };
      tasks.spawn([&, i, ask_next] { ring[i].ask(ask_next); });
    }
  });
  return deadlocks;
}

TEST(Deadlock, IsThrownToExactlyOneOfThoseWhoCloseACycleTogether) {
  for_seeds({.seeds = 50, .loops = 3}, [] { EXPECT_EQ(ask_in_a_ring(2 + testing::random(30)), 1); });
  run({.loops = 3}, [] {
    for (std::size_t round = 0; round < (sanitized ? 300 : 3000); ++round)
      ASSERT_EQ(ask_in_a_ring(2 + round % 3), 1);
  });
}

TEST(Deadlock, IsNoFalseAlarmWhenTheAskHasBeenAnsweredOrIsBeingKilled) {
  for_seeds({.seeds = 300}, [] {
    const auto a = doer();
    const auto b = doer();
    Event asked_back;
    a.ask(Do([&] {
      b.ask(Do([&] {
        b.send(Do([&] {
          a.ask(1);
          asked_back.set();
        }));
      }));
    }));
    asked_back.wait();

    a.send(Do([&] {
      b.ask(Do([&] {
        a.kill();
        EXPECT_EQ(a.join().reason, ExitReason::killed);
      }));
    }));
    a.join();
    b.ask(0);
  });
}

TEST(Deadlock, IsNoFalseAlarmForACancelledTaskOrAnAskThatIsRefused) {
  in_order([] {
    Event go;
    Event done;
    const auto a = doer();
    const auto b = doer();
    a.ask(Do([&] {
      const auto task = spawn([&] {
        b.ask(Do([&] {
          go.wait();
          a.ask(1);
          done.set();
        }));
      });
      settle();
      go.set();
    }));
    done.wait();
  });
  for_seeds({.seeds = 100}, [] {
    const auto parent = doer();
    const auto child = doer();
    parent.ask(Do([&] {
      parent.stop();
      child.send(Do([&] {
        dawdle();
        EXPECT_THROW(parent.ask(1), ActorStopped);
      }));
      child.stop();
      dawdle();
      child.join();
    }));
  });
}

TEST(Deadlock, IsSeenInShieldedCleanupAndInTheJoinOfASupervisor) {
  in_order([] {
    const auto a = doer();
    const auto b = doer();
    a.send(Do([&] {
      const auto cleanup = defer([&] { EXPECT_THROW(b.ask(1), Deadlock); });
      wait_for_ever();
    }));
    settle();
    b.ask(Do([&] {
      a.kill();
      a.join();
    }));

    b.ask(Do([&] {
      const Supervisor supervisor;
      supervisor.spawn<Doer>().send(Do([&] {
        settle();
        EXPECT_THROW(b.ask(1), Deadlock);
      }));
      supervisor.stop();
      supervisor.join();
    }));
  });
}

TEST(Overdraft, LetsAnActorSendToItselfUpToTheCeiling) {
  in_order([] {
    Numbers seen;
    const auto a = doer({.name = "a", .capacity = 2, .max_overdraft = 10}, &seen);
    const Do flood = [&] {
      for (int i = 0;; ++i) a.send(i);
    };
    EXPECT_TRUE(contains(thrown_by([&] { a.ask(flood); }), "actor a sends to itself"));
    a.ask(12);
    EXPECT_EQ(seen, up_to(13));
    EXPECT_EQ(a.stats().overdrafts, 10);
  });
}

/// A manager deals out all its jobs in one handler, and its workers send it each result.
void manage(int jobs) {
  Numbers results;
  const auto manager = doer({.capacity = 2}, &results);
  const std::vector workers{doer({.capacity = 1}), doer({.capacity = 3})};
  manager.ask(Do([&] {
    for (int job = 0; job < jobs; ++job) workers[job % 2].send(Do([&, job] { manager.send(job); }));
  }));
  for (const auto& worker : workers) worker.ask(0);
  manager.ask(Do([] {}));
  results = ext::sorted_by(results, [](int job) { return job % 2; });
  ASSERT_EQ(results.size(), jobs);
  for (int i = 0; i < jobs; ++i) ASSERT_EQ(results[i], 2 * i % jobs + 2 * i / jobs);
  EXPECT_GT(manager.stats().overdrafts + workers[0].stats().overdrafts + workers[1].stats().overdrafts, 0);
}

TEST(Overdraft, KeepsAManagerAndItsWorkersMoving) {
  for_seeds({.seeds = 50}, [] { manage(100); });
  run({.loops = 2}, [] { manage(sanitized ? 4000 : 40'000); });
}

TEST(Overdraft, GivesWayToDeadlockAtTheCeiling) {
  for_seeds({.seeds = 20}, [] {
    Numbers seen;
    const auto a = doer({.name = "a", .capacity = 1, .max_overdraft = 5}, &seen);
    const auto b = doer({.name = "b"});
    const Do flood = [&] {
      for (int i = 0;; ++i) a.send(i);
    };
    EXPECT_EQ(thrown_by([&] { a.ask(Do([&] { b.ask(flood); })); }),
              "deadlock: actor b is at the max_overdraft of actor a, which asks actor b");
    a.ask(6);
    EXPECT_EQ(seen, up_to(7));
  });
}

TEST(Overdraft, IsNeverTakenInAGraphWithNoCycle) {
  for_seeds({.seeds = 100, .loops = 3}, [] {
    std::vector<ActorRef<Doer>> actors(6);
    for (auto& actor : actors) actor = doer({.capacity = 1 + testing::random(2)});
    std::function<void(std::size_t)> pass_on = [&](std::size_t at) {
      dawdle();
      for (int i = 0; i < 2 && at + 1 < actors.size(); ++i) {
        const std::size_t next = at + 1 + testing::random(actors.size() - at - 1);
        const Do work = [&, next] { pass_on(next); };
        testing::random(2) == 0 ? actors[next].send(work) : actors[next].ask(work);
      }
    };
    for (int i = 0; i < 5; ++i) actors[0].send(Do([&] { pass_on(0); }));
    for (const auto& actor : actors) {
      actor.ask(0);
      EXPECT_EQ(actor.stats().overdrafts, 0);
    }
  });
}

}  // namespace
}  // namespace weft::test
