// Asks to an idle actor, whose handler the asker runs itself.
#include <memory>
#include <thread>

#include <weft/callbacks.hpp>
#include <weft/generator.hpp>
#include <weft/runtime.hpp>
#include <weft/scope.hpp>

#include "actors.hpp"

namespace weft::test {
namespace {

const ContextKey<std::string> user;

TEST(DirectAsk, RunsOnTheAskersLoopBeforeAnyOtherWork) {
  struct Later {
    static void handle(int number, Reply<int> reply) { reply.set_value(number); }
  };
  in_order([] {
    const auto actor = doer({.name = "named", .idle_timeout = 1h});
    const auto later = spawn_actor<Later>();
    settle();
    bool other_ran = false;
    const auto other = spawn([&] { other_ran = true; });
    EXPECT_EQ(actor.ask(1) + doer().ask(2) + later.ask(3), 6);
    EXPECT_FALSE(other_ran);
  });
  for_seeds({.seeds = 10, .loops = 3}, [] {
    const auto actor = doer();
    for (std::size_t loop = 0; loop < 3; ++loop)
      spawn_on(loop, [&] { actor.ask(Do([&] { EXPECT_EQ(this_loop::index(), loop); })); }).get();
  });
}

TEST(DirectAsk, LeavesAnActorThatIsPinnedOrOfAnotherRuntimeWhereItIs) {
  for_seeds({.seeds = 10}, [] {
    const auto pinned = doer({.loop = 1});
    settle();
    pinned.ask(Do([] { EXPECT_EQ(this_loop::index(), 1); }));
  });
  Runtime other({.loops = 1});
  const auto [actor, thread] = other.block_on([] { return std::pair(doer(), std::this_thread::get_id()); });
  run({.loops = 1}, [&] { actor.ask(Do([&] { EXPECT_EQ(std::this_thread::get_id(), thread); })); });
}

TEST(DirectAsk, TimesOutPromptlyAndLeavesTheHandlerItsMessageAndContext) {
  struct Slow {
    std::string* seen;
    std::string handle(const std::string& text) const {
      sleep_for(1s);
      EXPECT_FALSE(this_task::cancelled());
      return *seen = text + *user.get();
    }
  };
  for_seeds({.seeds = 10}, [] {
    std::string seen;
    const std::string text(100, 'x');
    const auto slow = spawn_actor<Slow>(&seen);
    const auto ask = [&] { return user.with(text, [&] { return slow.ask(text); }); };
    const Stopwatch watch;
    EXPECT_THROW(spawn([&] { with_timeout(5ms, ask); }).get(), TimedOut);
    EXPECT_EQ(watch.ms(), 5);
    sleep_for(2s);
    EXPECT_EQ(seen, text + text);
    EXPECT_EQ(ask(), text + text);
  });
}

TEST(DirectAsk, ReportsTheErrorOfAHandlerWhoseAskerHasGone) {
  const Reports reports;
  in_order([] {
    const auto actor = doer({.name = "a"});
    settle();
    const Do fail_late = [] {
      sleep_for(1s);
      fail_with("late");
    };
    EXPECT_EQ(thrown_by([&] { actor.ask(fail_late); }), "late");
    EXPECT_THROW(with_timeout(1ms, [&] { actor.ask(fail_late); }), TimedOut);
    EXPECT_EQ(actor.ask(1), 1);
  });
  EXPECT_EQ(reports.lines(), Lines{"actor a: late"});
}

TEST(DirectAsk, KeepsTheExceptionsOfAskerAndHandlerApart) {
  for_seeds({.seeds = 10}, [] {
    const Do handle_own = [] {
      EXPECT_EQ(std::current_exception(), nullptr);
      try {
        fail_with("handler's");
      } catch (...) {
        dawdle();
        EXPECT_EQ(thrown_by([] { throw; }), "handler's");
      }
    };
    try {
      fail_with("asker's");
    } catch (...) {
      doer().ask(handle_own);
      EXPECT_EQ(thrown_by([] { throw; }), "asker's");
    }
  });
}

TEST(DirectAsk, MayWaitInAGeneratorOrInTheDestructorOfItsMessage) {
  struct Waiting {
    static int handle(int count) {
      int sum = 0;
      for (const int number : Generator<int>([&](auto& emit) {
             for (int i = 1; i <= count; ++i) sleep_for(1ms), emit(i);
           }))
        sum += number;
      return sum;
    }
    static int handle(const Task<>& /*joined when it is dropped*/) { return 7; }
  };
  for_seeds({.seeds = 5, .loops = 1}, [] {
    const auto actor = spawn_actor<Waiting>();
    EXPECT_EQ(actor.ask(4), 10);
    EXPECT_EQ(actor.ask(spawn(wait_for_ever)), 7);
  });
}

TEST(DirectAsk, AChainOfAnyLengthOverflowsNoStack) {
  struct Link {
    ActorRef<Link> next;
    int handle(bool last_waits) const {
      std::array<volatile char, 4096> frame{};
      if (!next && last_waits) sleep_for(1ms);
      return (next ? next.ask(last_waits) : 0) + 1 + frame.back();
    }
  };
  run({.loops = 2}, [] {
    constexpr int length = sanitized ? 300 : 10'000;
    ActorRef<Link> first;
    for (int i = 0; i < length; ++i) first = spawn_actor<Link>(first);
    EXPECT_EQ(first.ask(false), length);
    EXPECT_EQ(first.ask(true), length);
  });
}

TEST(DirectAsk, NeverRunsBesideAnotherHandlerOfItsActor) {
  struct Tally {
    long first = 0;
    long second = 0;
    long handle(bool waits) {
      EXPECT_EQ(first++, second);
      if (waits) yield();
      return ++second;
    }
  };
  run({.loops = 2}, [] {
    constexpr int rounds = sanitized ? 2000 : 100'000;
    const auto tally = spawn_actor<Tally>({.capacity = 8});
    scope([&](Scope& tasks) {
      for (int task = 0; task < 6; ++task) {
        tasks.spawn_on(task % 2, [&] {
          for (int i = 0; i < rounds; ++i) i % 97 == 0 ? tally.send(false) : void(tally.ask(i % 101 == 0));
        });
      }
    });
    EXPECT_EQ(tally.ask(false), 6 * rounds + 1);
  });
}

TEST(DirectAsk, TheActorMayLoseItsLastReferenceOrBeKilledMeanwhile) {
  for_seeds({.seeds = 20}, [] {
    auto actor = doer();
    const WeakRef<Doer> weak(actor);
    actor.ask(Do([&] {
      actor = {};
      dawdle();
    }));
    settle();
    EXPECT_FALSE(weak.lock());

    const auto victim = doer();
    const auto killer = spawn_on(some_loop(), [&] {
      dawdle();
      victim.kill();
    });
    EXPECT_THROW(victim.ask(Do(wait_for_ever)), ActorStopped);
  });
}

// The dispatch of a first message begins without the lock, so it may miss a kill at that moment.
TEST(FirstMessage, AKillAsItsDispatchBeginsIsSeenWhenTheHandlerWaits) {
  run({.loops = 2}, [] {
    for (int round = 0; round < (sanitized ? 1000 : 20'000); ++round) {
      const auto victim = doer();
      const auto killer = spawn_on(1, [&] { victim.kill(); });
      static_cast<void>(victim.try_send(Do(wait_for_ever)));
      ASSERT_EQ(with_timeout(60s, [&] { return victim.join().reason; }), ExitReason::killed);
    }
  });
}

TEST(DirectAsk, LeavesTheSpareStackWholeAfterTheHandlerHasSwitchedAwayAndBack) {
  struct Early {
    static void handle(int number, Reply<int> reply) {
      reply.set_value(number);
      sleep_for(1ms);
    }
  };
  const Do iterate = [] {
    for (const int number : Generator<int>([](auto& emit) { emit(1); })) EXPECT_EQ(number, 1);
  };
  const Do ask_early = [] { EXPECT_EQ(spawn_actor<Early>().ask(2), 2); };
  for (const Do& work : {iterate, ask_early}) {
    int rounds = 0;
    in_order([&] {
      const auto actor = doer();
      for (; rounds < 1000; ++rounds) {
        actor.ask(work);
        if (rounds % 500 == 0) sleep_for(2ms);
      }
    });
    EXPECT_EQ(rounds, 1000);
  }
}

TEST(DirectAsk, TicksRunBeforeTheHandlerAndBeforeTheAskerGoesOn) {
  in_order([] {
    Numbers seen;
    next_tick([&] { seen.push_back(0); });
    const Do tick = [&] {
      const int next = static_cast<int>(seen.size());
      seen.push_back(next);
      next_tick([&seen, next] { seen.push_back(next + 1); });
    };
    const auto actor = doer();
    actor.ask(tick);
    actor.ask(tick);
    EXPECT_EQ(seen, up_to(5));
  });
}

TEST(DirectAsk, SlowHandlersThatOneLoopAsksSpreadToAnother) {
  run({.loops = 2}, [] {
    std::atomic<int> elsewhere{0};
    const auto pool = spawn_pool<Doer>({.size = 8});
    const Do work = [&] {
      compute_for(500us);
      elsewhere += static_cast<int>(this_loop::index());
    };
    with_timeout(60s, [&] {
      scope([&](Scope& tasks) {
        for (int i = 0; i < 8; ++i) {
          tasks.spawn([&] {
            while (elsewhere < 20) pool.ask(work);
          });
        }
      });
    });
  });
}

}  // namespace
}  // namespace weft::test
