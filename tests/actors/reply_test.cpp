// Replying later, the stash, and behaviours.
#include "actors.hpp"

namespace weft::test {
namespace {

struct Take {};
struct Pass {
  ActorRef<Doer> to;
  int number;
};

/// Keeps each `Take` waiting until it is given a number.
struct Counter {
  std::vector<Reply<int>> takers;

  void handle(Take /*take*/, Reply<int> reply) { takers.push_back(std::move(reply)); }
  int handle(int number) {
    int answered = 0;
    for (Reply<int>& taker : std::exchange(takers, {})) {
      answered +=
          (number < 0 ? taker.set_exception(std::runtime_error("none")) : taker.set_value(number)) ? 1 : 0;
    }
    return answered;
  }
  static void handle(const Do& work, Reply<> /*reply*/) { work(); }
  static void handle(const Pass& pass, Reply<int> reply) { pass.to.forward(pass.number, std::move(reply)); }
};

TEST(Reply, ComesLaterWhileTheActorGoesOn) {
  for_seeds({.seeds = 20}, [] {
    const auto counter = spawn_actor<Counter>();
    const auto take = [&] { return counter.ask(Take{}); };
    auto taker = spawn_on(some_loop(), take);
    EXPECT_THROW(with_timeout(1ms, take), TimedOut);
    counter.send(Take{});
    EXPECT_EQ(counter.ask(5), 1);
    EXPECT_EQ(taker.get(), 5);

    taker = spawn_on(some_loop(), take);
    settle();
    counter.send(-1);
    EXPECT_EQ(thrown_by([&] { taker.get(); }), "none");
  });
}

TEST(Reply, ThatIsNeverGivenStillEndsTheAsk) {
  for_seeds({.seeds = 20}, [] {
    const auto counter = spawn_actor<Counter>();
    EXPECT_THROW(counter.ask(Do([] {})), BrokenPromise);
    EXPECT_EQ(thrown_by([&] { counter.ask(Do([] { fail_with("thrown"); })); }), "thrown");
    const auto taker = spawn_on(some_loop(), [&] { counter.ask(Take{}); });
    settle();
    counter.stop();
    EXPECT_THROW(taker.get(), ActorStopped);
  });
}

TEST(Reply, ComesThroughAnotherActor) {
  for_seeds({.seeds = 30}, [] {
    const auto front = spawn_actor<Counter>();
    const auto back = doer();
    EXPECT_EQ(front.ask(Pass{back, 4}), 4);
    EXPECT_EQ(thrown_by([&] { front.ask(Pass{back, -1}); }), "negative");
    EXPECT_THROW(back.ask(Do([&] { front.ask(Pass{back, 1}); })), Deadlock);
    back.stop();
    EXPECT_THROW(front.ask(Pass{back, 1}), ActorStopped);
    EXPECT_TRUE(front.alive());
  });
}

TEST(Reply, PutAsideIsNoDeadlockButEarnsAnOverdraft) {
  struct Keeper {
    Reply<int> kept;
    void handle(Take /*take*/, Reply<int> reply) { kept = std::move(reply); }
    void handle(const std::function<void(Reply<int>&)>& work) { work(kept); }
  };
  for_seeds({.seeds = 20}, [] {
    const auto keeper = spawn_actor<Keeper>();
    const auto asker = doer({.capacity = 1});
    asker.send(Do([&] { EXPECT_EQ(keeper.ask(Take{}), 3); }));
    settle();
    keeper.ask(std::function([&](Reply<int>& reply) {
      for (int i = 0; i < 3; ++i) asker.send(i);
      const auto later = spawn([&] {
        sleep_for(1s);
        reply.set_value(3);
      });
      asker.ask(1);
    }));
    EXPECT_EQ(asker.stats().overdrafts, 2);
  });
}

struct Open {};

/// Sets numbers aside until it is opened.
struct Gate : Doer {
  using Doer::handle;
  bool open = false;

  bool should_stash(const int& /*number*/) const { return !open; }
  void handle(Open /*open*/) {
    open = true;
    this_actor::unstash();
  }
};

TEST(Stash, ReplaysInOrderAheadOfTheMailboxAndTakesNoRoom) {
  for_seeds({.seeds = 30}, [] {
    Numbers seen;
    const auto gate = spawn_actor<Gate>({.capacity = 1 + testing::random(9)}, Doer{&seen});
    const auto asker = spawn([&] { return gate.ask(0); });
    settle();
    for (int i = 1; i < 20; ++i) gate.send(i);
    gate.send(Open{});
    gate.ask(20);
    EXPECT_EQ(seen, up_to(21));
    EXPECT_EQ(asker.get(), 0);
  });
}

TEST(Stash, IsBoundedAndBecomesDeadLetters) {
  const Reports reports;
  in_order([] {
    const testing::DeadLetterLog dead;
    const auto gate = spawn_actor<Gate>({.name = "g", .stash_capacity = 2});
    for (int i = 0; i < 3; ++i) gate.send(i);
    EXPECT_THROW(std::rethrow_exception(gate.join().error), StashFull);
    EXPECT_EQ(dead.lines(), (Lines{"int dropped by g", "int left by g", "int left by g"}));
  });
  EXPECT_EQ(reports.lines().size(), 1);
}

TEST(Stash, SurvivesAFailureDuringItsReplay) {
  for_seeds({.seeds = 30}, [] {
    Numbers seen;
    const Supervisor supervisor({.on_failure = [](auto&&...) {}});
    const auto gate = supervisor.spawn<Gate>(Doer{&seen});
    for (const int number : {0, -1, 1, 2}) gate.send(number);
    gate.send(Open{});
    gate.send(3);
    gate.send(Open{});
    gate.ask(4);
    EXPECT_EQ(seen, up_to(5));
    EXPECT_EQ(gate.stats().restarts, 1);
  });
}

struct Door {
  struct Shut {};
  struct Ajar {
    std::string by;
  };
  struct Enter {};
  struct Close {};
  struct Look {};

  Behaviour<Shut, Ajar> behaviour;

  void handle(Shut& /*shut*/, std::string opener) { behaviour.become(Ajar{std::move(opener)}); }
  static std::string handle(Ajar& ajar, Enter /*enter*/) { return ajar.by; }
  std::string handle(Ajar& ajar, Close /*close*/) {
    behaviour.become(Shut{});
    return ajar.by;
  }
  bool handle(Look /*look*/) const { return behaviour.is<Ajar>(); }
};

TEST(Behaviour, PicksTheHandlerAndSetsAsideWhatItCannotHandle) {
  in_order([] {
    const auto door = spawn_actor<Door>();
    const std::string ann(40, 'a');
    const auto visitor = spawn([&] { return door.ask(Door::Enter{}); });
    settle();
    EXPECT_FALSE(door.ask(Door::Look{}));
    EXPECT_EQ(door.stats().stashed, 1);
    door.send(ann);
    door.send(std::string("bob"));
    EXPECT_EQ(visitor.get(), ann);
    EXPECT_EQ(door.ask(Door::Close{}), ann);
    EXPECT_EQ(door.ask(Door::Enter{}), "bob");
  });
}

}  // namespace
}  // namespace weft::test
