#include <array>
#include <deque>
#include <memory>
#include <thread>

#include <weft/runtime.hpp>

#include "actors.hpp"

namespace weft::test {
namespace {

TEST(Messages, ArriveInOrderThroughAnyCapacity) {
  for_seeds({.seeds = 30, .loops = 3}, [] {
    Numbers seen;
    const auto actor = doer({.capacity = 1 + testing::random(300)}, &seen);
    for (int i = 0; i < 500; ++i) actor.send(i);
    actor.ask(500);
    EXPECT_EQ(seen, up_to(501));
  });
}

TEST(Messages, AreHandledOneAtATimeWhileAHandlerWaits) {
  for_seeds({.seeds = 20}, [] {
    int inside = 0;
    int done = 0;
    const auto actor = doer();
    for (int i = 0; i < 10; ++i) {
      actor.send(Do([&] {
        EXPECT_EQ(++inside, 1);
        dawdle();
        --inside;
        ++done;
      }));
    }
    actor.ask(0);
    EXPECT_EQ(done, 10);
  });
}

struct alignas(64) Aligned {
  int value;
};

struct Base {
  struct Job {
    bool urgent;
  };
  static bool handle(Job job) { return job.urgent; }
  static int handle(char letter) { return letter; }
};

struct Shapes : Base {
  using Base::handle;
  std::string kept;

  static int handle(std::unique_ptr<int>&& number) noexcept { return *number; }
  const std::string& handle(std::string text) { return kept = std::move(text); }
  int handle(const std::array<int, 5000>& large) const {
    return large.back() + static_cast<int>(kept.size());
  }
  static int handle(const std::deque<int>& throwing_move) { return throwing_move.back(); }
  static bool handle(const Aligned& aligned) { return reinterpret_cast<std::uintptr_t>(&aligned) % 64 == 0; }
  static std::unique_ptr<long> handle(long number) { return std::make_unique<long>(number); }
};

TEST(Messages, MayHaveAnyShape) {
  in_order([] {
    const auto actor = spawn_actor<Shapes>();
    std::array<int, 5000> large{};
    large.back() = 7;
    EXPECT_EQ(actor.ask(large), 7);
    EXPECT_EQ(actor.ask(std::make_unique<int>(3)), 3);
    EXPECT_EQ(actor.ask(std::string(100, 'x')), std::string(100, 'x'));
    EXPECT_EQ(actor.ask(std::deque<int>{1, 2}), 2);
    EXPECT_TRUE(actor.ask(Aligned{}));
    EXPECT_EQ(*actor.ask(5L), 5);
    EXPECT_TRUE(actor.ask(Base::Job{true}));
    EXPECT_EQ(actor.ask('a'), 'a');
  });
}

struct Sizer {
  static auto handle(const auto& text) { return text.size(); }
};

TEST(Messages, ReachATemplateHandler) {
  in_order([] { EXPECT_EQ(spawn_actor<Sizer>().ask(std::string("abc")), 3); });
}

TEST(Messages, CarryTheirContext) {
  static const ContextKey<int> key;
  in_order([] {
    Numbers seen;
    const auto actor = key.with(9, [] { return doer({.capacity = 1}); });
    const Do note = [&] { seen.push_back(key.get() != nullptr ? *key.get() : 0); };
    key.with(1, [&] { actor.send(note); });
    key.with(2, [&] { actor.send(note); });
    actor.ask(note);
    EXPECT_EQ(seen, (Numbers{1, 2, 0}));
  });
}

TEST(TrySend, KeepsTheMessageAndSaysWhy) {
  struct Keeper {
    static void handle(std::unique_ptr<int> /*number*/) {}
    static void handle(const std::deque<int>& /*numbers*/) {}
  };
  in_order([] {
    const auto actor = spawn_actor<Keeper>(ActorOptions{.capacity = 1});
    EXPECT_TRUE(actor.try_send(std::make_unique<int>(1)));
    auto number = std::make_unique<int>(2);
    std::deque<int> boxed{1, 2};
    // NOLINTBEGIN(bugprone-use-after-move): that is the promise
    EXPECT_TRUE(actor.try_send(std::move(number)).full());
    EXPECT_TRUE(actor.try_send(std::move(boxed)).full());
    actor.stop();
    EXPECT_TRUE(actor.try_send(std::move(number)).stopped());
    EXPECT_NE(number, nullptr);
    EXPECT_EQ(boxed.size(), 2);
    // NOLINTEND(bugprone-use-after-move)
  });
}

TEST(Ask, GivesTheHandlersExceptionAndTheActorLivesOn) {
  in_order([] {
    const auto actor = doer();
    EXPECT_EQ(thrown_by([&] { actor.ask(-1); }), "negative");
    EXPECT_EQ(actor.ask(4), 4);
  });
}

TEST(Ask, CancellingTheAskerLeavesTheHandlerAndReportsItsException) {
  const Reports reports;
  in_order([] {
    const Stopwatch watch;
    const auto actor = doer({.name = "slow"});
    const Do slow = [] {
      sleep_for(50ms);
      fail_with("late");
    };
    EXPECT_THROW(with_timeout(10ms, [&] { actor.ask(slow); }), TimedOut);
    EXPECT_EQ(watch.ms(), 10);
    EXPECT_EQ(actor.ask(1), 1);
    EXPECT_EQ(watch.ms(), 50);
  });
  EXPECT_EQ(reports.lines(), Lines{"actor slow: late"});
}

TEST(Ask, RacesWithCancellationAndLosesNothing) {
  struct Maker {
    static Token handle(std::atomic<int>* alive) {
      dawdle();
      return Token(*alive);
    }
  };
  std::atomic<int> alive{0};
  for_seeds({.seeds = 200}, [&] {
    const auto actor = spawn_actor<Maker>(ActorOptions{.capacity = 1});
    std::vector<Task<>> askers;
    askers.reserve(3);
    for (int i = 0; i < 3; ++i) {
      askers.push_back(spawn_on(some_loop(), [&] { EXPECT_TRUE(actor.ask(&alive).held()); }));
    }
    dawdle();
  });
  EXPECT_EQ(alive, 0);
}

TEST(Recipient, SendsToAndAsksAnyClass) {
  in_order([] {
    Numbers seen;
    const auto actor = doer({.capacity = 2}, &seen);
    const Recipient<int> any = actor;
    const Recipient<int, long> answering = actor;
    any.send(1);
    EXPECT_TRUE(any.try_send(2));
    EXPECT_TRUE(any.try_send(9).full());
    any.ask(3);
    EXPECT_EQ(answering.ask(4), 4L);
    EXPECT_EQ(seen, up_to(5, 1));
    EXPECT_TRUE(any == actor);
  });
}

TEST(References, SayWhenTheyAreMisused) {
  EXPECT_TRUE(contains(thrown_by([] { ActorRef<Doer>().send(1); }), "reference is empty"));
  EXPECT_TRUE(contains(thrown_by([] { Recipient<int>().ask(1); }), "reference is empty"));
  EXPECT_TRUE(contains(thrown_by([] { doer(); }), "spawn_actor was called on a thread that is no loop"));
  in_order([] {
    const Doer stray;
    EXPECT_TRUE(contains(thrown_by([&] { self(&stray); }), "belongs to no actor"));
    EXPECT_TRUE(contains(thrown_by([&] { doer().ask(Do([&] { self(&stray); })); }), "not the running actor"));
    EXPECT_TRUE(contains(thrown_by([] { doer({.capacity = 0}); }), "capacity must be from 1"));
    EXPECT_TRUE(contains(thrown_by([] { doer({.loop = 5}); }), "there is no loop 5"));
    EXPECT_EQ(doer().name(), "weft::test::Doer");
  });
}

TEST(References, MayBeReassignedWhileACallThroughThemWaits) {
  for_seeds({.seeds = 100, .loops = 1}, [] {
    auto actor = doer({.name = "old", .capacity = 1});
    actor.send(Do(wait_for_ever));
    const auto sender = spawn([&] {
      while (actor.name() == "old") testing::random(4) == 0 ? void(actor.ask(1)) : actor.send(1);
      throw ActorStopped("actor old");
    });
    dawdle();
    actor.kill();
    actor = doer({.name = "new"});
    EXPECT_TRUE(contains(thrown_by([&] { sender.get(); }), "actor old"));
  });
}

TEST(References, WorkFromOtherThreadsAndOutliveTheRuntime) {
  Numbers seen;
  ActorRef<Doer> actor;
  {
    Runtime runtime({.loops = 2});
    actor = runtime.block_on([&] { return doer({.capacity = 4}, &seen); });
    std::jthread([&] {
      for (int i = 0; i < 2000; ++i) actor.send(i);
    }).join();
    EXPECT_EQ(actor.ask(2000), 2000);
    runtime.shutdown();
  }
  EXPECT_EQ(seen, up_to(2001));
  EXPECT_THROW(actor.send(1), ActorStopped);
  EXPECT_THROW(actor.ask(1), ActorStopped);
  EXPECT_TRUE(actor.try_send(1).stopped());
  EXPECT_EQ(actor.join().reason, ExitReason::stopped);
}

}  // namespace
}  // namespace weft::test
