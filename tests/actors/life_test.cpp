#include <weft/callbacks.hpp>
#include <weft/runtime.hpp>

#include "actors.hpp"

namespace weft::test {
namespace {

/// Writes each step of its life to a log, and waits in each.
struct Diarist {
  Diarist(Lines& its_log, std::string its_name) : log(its_log), name(std::move(its_name)) { note("made"); }
  Diarist(const Diarist&) = delete;
  ~Diarist() { note("destroyed"); }

  void on_start() { note("started"); }
  void on_stop() { note("stopped"); }
  void handle(int number) { note(std::to_string(number)); }
  void handle(AnyActor actor) { peer = std::move(actor); }

  void note(const std::string& step) {
    dawdle();
    log.push_back(name + step);
  }

  Lines& log;
  std::string name;
  AnyActor peer;
};

TEST(Life, HasItsStepsInOrderAndStopDrains) {
  for_seeds({.seeds = 30}, [] {
    Lines log;
    const auto actor = spawn_actor<Diarist>(log, "");
    actor.send(1);
    actor.send(2);
    actor.stop();
    EXPECT_FALSE(actor.alive());
    EXPECT_THROW(actor.send(3), ActorStopped);
    EXPECT_EQ(actor.join().reason, ExitReason::stopped);
    EXPECT_EQ(log, (Lines{"made", "started", "1", "2", "stopped", "destroyed"}));
  });
}

TEST(Life, EndsWhenIdleWithNoReference) {
  for_seeds({.seeds = 30}, [] {
    Lines log;
    auto actor = spawn_actor<Diarist>(log, "");
    const WeakRef<Diarist> weak = actor;
    weak.lock().send(1);
    actor = {};
    sleep_for(1s);
    EXPECT_EQ(log, (Lines{"made", "started", "1", "stopped", "destroyed"}));
    EXPECT_FALSE(weak.lock());
  });
}

TEST(Life, EndsWithTheRuntimeNewestFirstEvenInACycle) {
  for (std::uint64_t seed = 0; seed < 20; ++seed) {
    Lines log;
    testing::simulate({.seed = seed, .loops = 3}, [&] {
      std::vector<ActorRef<Diarist>> ring;
      for (const char* name : {"a ", "b ", "c "}) {
        ring.push_back(spawn_on(some_loop(), [&] { return spawn_actor<Diarist>(log, name); }).get());
      }
      for (std::size_t i = 0; i < 3; ++i) ring[i].ask(AnyActor(ring[(i + 1) % 3]));
      log.clear();
    });
    EXPECT_EQ(log,
              (Lines{"c stopped", "c destroyed", "b stopped", "b destroyed", "a stopped", "a destroyed"}));
  }
}

TEST(Life, AnActorThatIsStuckAtTheEndIsKilled) {
  const testing::DeadLetterLog dead;
  Numbers seen;
  ActorRef<Doer> older;
  run({.loops = 2}, [&] {
    older = doer({}, &seen);
    const auto stuck = doer({.name = "stuck"});
    stuck.send(Do([&] {
      const auto farewell = defer([&] { older.send(1); });
      wait_for_ever();
    }));
    stuck.send(2);
  });
  EXPECT_EQ(seen, Numbers{1});
  EXPECT_EQ(older.join().reason, ExitReason::stopped);
  EXPECT_EQ(dead.lines(), Lines{"int left by stuck"});
}

TEST(Life, EveryActorIsKilledIfMainThrows) {
  ActorRef<Doer> actor;
  const auto main = [&] {
    actor = doer();
    actor.send(Do([] { sleep_for(1h); }));
    fail_with("main");
  };
  EXPECT_EQ(thrown_by([&] { run({.loops = 2}, main); }), "main");
  EXPECT_EQ(actor.join().reason, ExitReason::killed);
}

TEST(Life, KillCancelsTheHandlerAndEndsEveryAsk) {
  for_seeds({.seeds = 50}, [] {
    const testing::DeadLetterLog dead;
    const auto actor = doer({.name = "a", .capacity = 2});
    const auto running = spawn_on(some_loop(), [&] { actor.ask(Do(wait_for_ever)); });
    settle();
    actor.send(1);
    const auto queued = spawn_on(some_loop(), [&] { actor.ask(2); });
    settle();
    const auto waiting = spawn_on(some_loop(), [&] { actor.send(3); });
    dawdle();
    spawn_on(some_loop(), [&] { actor.kill(); }).get();
    EXPECT_THROW(running.get(), ActorStopped);
    EXPECT_THROW(queued.get(), ActorStopped);
    EXPECT_THROW(waiting.get(), ActorStopped);
    EXPECT_EQ(actor.join().reason, ExitReason::killed);
    EXPECT_EQ(dead.lines(), (Lines{"int left by a", "int left by a"}));
  });
}

TEST(Life, AFailureWithNoSupervisorIsReportedAndEndsTheActor) {
  const Reports reports;
  in_order([] {
    Numbers buried;
    set_dead_letter_handler([&](const DeadLetter& letter) { buried.push_back(*letter.as<int>()); });
    const auto actor = doer({.name = "a"});
    for (const int number : {1, -1, 2, 3}) actor.send(number);
    const Exit exit = actor.join();
    set_dead_letter_handler({});
    EXPECT_EQ(exit.reason, ExitReason::failed);
    EXPECT_EQ(describe(exit.error), "negative");
    EXPECT_EQ(buried, (Numbers{2, 3}));
  });
  EXPECT_EQ(reports.lines(), Lines{"actor a: negative"});
}

struct Builder {
  explicit Builder(const std::function<void(Builder*)>& construct) { construct(this); }
  int handle(int number) { return total += number; }
  int total = 0;
};

TEST(Constructor, ThrowsToTheSpawnerAndLeavesNothingBehind) {
  for_seeds({.seeds = 10}, [] {
    const testing::DeadLetterLog dead;
    ActorRef<Builder> leaked;
    Future<> child;
    const auto construct = [&](Builder* builder) {
      leaked = self(builder);
      leaked.send(1);
      child = spawn(wait_for_ever).detach();
      dawdle();
      fail_with("no");
    };
    EXPECT_EQ(thrown_by([&] { spawn_actor<Builder>({.name = "b", .loop = some_loop()}, construct); }), "no");
    EXPECT_EQ(child.state(), FutureState::cancelled);
    EXPECT_EQ(leaked.join().reason, ExitReason::failed);
    EXPECT_EQ(dead.lines(), Lines{"int left by b"});
  });
}

TEST(Constructor, IsCancelledWithTheSpawner) {
  for_seeds({.seeds = 20}, [] {
    const auto slow = [] { spawn_actor<Builder>({.loop = some_loop()}, [](Builder*) { wait_for_ever(); }); };
    EXPECT_THROW(with_timeout(std::chrono::milliseconds(testing::random(2)), slow), TimedOut);
  });
}

TEST(Constructor, MayOverfillAMailboxOfOne) {
  for_seeds({.seeds = 30}, [] {
    const auto actor = spawn_actor<Builder>({.capacity = 1}, [](Builder* builder) {
      const auto me = self(builder);
      for (int i = 0; i < 3; ++i) me.send(1);
      doer().ask(Do([&] {
        for (int i = 0; i < 3; ++i) me.send(10);
      }));
    });
    EXPECT_EQ(actor.ask(0), 33);
  });
}

TEST(Children, PinTheActorAndEndBeforeItIsDestroyed) {
  struct Parent {
    std::size_t loop = this_loop::index();
    int living = 0;

    Parent() {
      set_interval(1ms, [this] { EXPECT_EQ(this_loop::index(), loop); });
      spawn([this] {
        ++living;
        const auto leave = defer([this] {
          dawdle();
          --living;
        });
        wait_for_ever();
      }).detach();
    }
    ~Parent() { EXPECT_EQ(living, 0); }
    void handle(int /*number*/) const { EXPECT_EQ(this_loop::index(), loop); }
  };
  for_seeds({.seeds = 50, .loops = 3}, [] {
    const auto actor = spawn_actor<Parent>();
    for (int i = 0; i < 10; ++i) spawn_on(some_loop(), [&] { actor.ask(i); }).get();
  });
}

TEST(Children, ThatAskTheirParentWhileItStopsAreAnswered) {
  for_seeds({.seeds = 200}, [] {
    const std::uint64_t dead_before = dead_letter_count();
    Numbers seen;
    std::size_t answered = 0;
    std::size_t ended = 0;
    const auto parent = doer({.capacity = 1}, &seen);
    parent.ask(Do([&] {
      for (int i = 0; i < 3; ++i) {
        spawn([&] {
          const auto note = defer([&] { ++ended; });
          try {
            for (;; dawdle()) shield([&] { answered += parent.ask(1); });
          } catch (const ActorStopped&) {  // NOLINT(bugprone-empty-catch): that is the end
          }
        }).detach();
      }
      yield();
    }));
    dawdle();
    const bool gently = testing::random(2) == 0;
    gently ? parent.stop() : parent.kill();
    parent.join();
    EXPECT_EQ(ended, 3);
    EXPECT_EQ(answered, seen.size());
    EXPECT_LE(dead_letter_count() - dead_before, gently ? 0 : 1);
  });
}

TEST(Life, AnActorThatSendsToItselfForEverCanBeStopped) {
  struct Spinner {
    void handle(int turn) const { self(this).send(turn + 1); }
  };
  in_order([] {
    const auto actor = spawn_actor<Spinner>();
    actor.send(0);
    yield();
    actor.stop();
    EXPECT_EQ(actor.join().reason, ExitReason::stopped);
  });
}

}  // namespace
}  // namespace weft::test
