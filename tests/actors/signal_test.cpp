// Watches, links and timers.
#include <weft/runtime.hpp>

#include "actors.hpp"

namespace weft::test {
namespace {

struct Watcher : Doer {
  using Doer::handle;
  using Act = std::function<void(Watcher*)>;
  std::vector<Down>* downs;

  void handle(const Act& act) { act(this); }
  void handle(Down down) const {
    downs->push_back(std::move(down));
    if (seen != nullptr) seen->push_back(-1);
  }
};

TEST(Watch, GivesOneDownAfterTheLastMessageEvenAtAFullMailbox) {
  for_seeds({.seeds = 50}, [] {
    Numbers seen;
    std::vector<Down> downs;
    const auto watcher = spawn_actor<Watcher>({.capacity = 1}, Doer{&seen}, &downs);
    const auto target = doer();
    watcher.ask(Watcher::Act([&](Watcher* me) {
      watch(me, target);
      watch(me, target);
      target.send(Do([&] { watcher.send(1); }));
      target.stop();
      target.join();
    }));
    watcher.ask(Watcher::Act([&](Watcher* me) { watch(me, target); }));
    watcher.ask(2);
    EXPECT_EQ(seen, (Numbers{1, -1, -1, 2}));
    EXPECT_TRUE(downs.at(0).actor == target);
    EXPECT_EQ(downs.at(0).exit.reason, ExitReason::stopped);
  });
}

TEST(Watch, GivesItsDownAfterAMessageThatWaitedWithNoStack) {
  const Reports reports;
  in_order([] {
    Event go;
    Numbers seen;
    std::vector<Down> downs;
    const auto watcher = spawn_actor<Watcher>({.capacity = 1}, Doer{&seen}, &downs);
    const auto target = doer();
    watcher.send(Watcher::Act([&](Watcher* me) {
      watch(me, target);
      go.wait();
    }));
    for (int i = 0; i < 1030; ++i) spawn([&] { watcher.send(Do([] {})); }).detach();
    settle();
    target.send(Do([&] {
      watcher.send(1);
      fail_with("after the send");
    }));
    target.join();
    go.set();
    watcher.ask(2);
    EXPECT_EQ(seen, (Numbers{1, -1, 2}));
  });
}

void race_down_with_unwatch(void (*pause)()) {
  std::vector<Down> downs;
  const auto watcher = spawn_actor<Watcher>(Doer{}, &downs);
  const auto target = doer();
  watcher.ask(Watcher::Act([&](Watcher* me) { watch(me, target); }));
  std::size_t downs_at_unwatch = 0;
  const auto killer = spawn_on(1, [&] {
    pause();
    target.kill();
  });
  watcher.ask(Watcher::Act([&](Watcher* me) {
    pause();
    unwatch(me, target);
    downs_at_unwatch = downs.size();
  }));
  target.join();
  watcher.stop();
  watcher.join();
  EXPECT_EQ(downs.size(), downs_at_unwatch);
}

TEST(Watch, GivesNoDownOnceItHasEnded) {
  for_seeds({.seeds = 300}, [] { race_down_with_unwatch(dawdle); });
  run({.loops = 2}, [] {
    for (int i = 0; i < 1000; ++i) race_down_with_unwatch(yield);
  });
}

TEST(Watch, KeepsNeitherActorAliveAndLeavesNoMemory) {
  std::vector<Down> downs;
  run({.loops = 1}, [&] {
    const auto lasting = doer();
    const auto watcher = spawn_actor<Watcher>(Doer{}, &downs);
    watcher.ask(Watcher::Act([](Watcher* me) { watch(me, doer()); }));
    while (downs.empty()) yield();
    expect_flat_memory([&] {
      spawn_actor<Watcher>(Doer{}, &downs).ask(Watcher::Act([&](Watcher* me) { watch(me, lasting); }));
    });
  });
}

TEST(Link, PassesOnAFailureOrAKillButNotAStop) {
  const Reports reports;
  in_order([] {
    const auto a = doer({.name = "a"});
    const auto b = doer({.name = "b"});
    const auto c = doer({.name = "c"});
    const auto stopping = doer();
    const auto unlinked = doer();
    a.link(b);
    c.link(b);
    a.link(stopping);
    a.link(unlinked);
    unlinked.unlink(a);
    stopping.stop();
    b.send(Do(wait_for_ever));
    settle();
    EXPECT_TRUE(a.alive());
    a.kill();
    EXPECT_THROW(std::rethrow_exception(c.join().error), LinkBroken);
    EXPECT_TRUE(unlinked.alive());
  });
  EXPECT_EQ(reports.lines(), (Lines{"actor b: its linked actor a was killed",
                                    "actor c: its linked actor b failed: its linked actor a was killed"}));
}

TEST(Timers, AtAFullMailboxLoseNothingAndRepeatsCoalesce) {
  for_seeds({.seeds = 10}, [] {
    Event go;
    Numbers seen;
    const auto actor = doer({.capacity = 1}, &seen);
    hold(actor, go);
    actor.send(0);
    actor.send_after(5ms, 1);
    actor.send_after(6ms, 9).cancel();
    actor.send_every(10ms, 2);
    sleep_for(1005ms);
    go.set();
    sleep_for(20ms);
    EXPECT_EQ(seen, (Numbers{0, 1, 2, 2, 2}));
    actor.stop();
  });
}

TEST(Timers, KeepTheActorAliveButDoNotPinIt) {
  Numbers seen;
  in_order([&] { doer({}, &seen).send_after(1h, 1); });
  EXPECT_EQ(seen, Numbers{1});

  int moved = 0;
  for_seeds({.seeds = 10}, [&] {
    const auto actor = doer();
    std::size_t first = 0;
    actor.ask(Do([&] {
      first = this_loop::index();
      actor.send_every(1h, 1);
    }));
    spawn_on(1 - first, [&] { actor.ask(Do([&] { moved += this_loop::index() != first ? 1 : 0; })); }).get();
    actor.stop();
  });
  EXPECT_GT(moved, 0);
}

TEST(IdleTimeout, StopsAnActorOrTellsIt) {
  struct Napper {
    Numbers* naps;
    Stopwatch watch{};
    void handle(Idle /*idle*/) const { naps->push_back(static_cast<int>(watch.ms())); }
  };
  for_seeds({.seeds = 10}, [] {
    const Stopwatch watch;
    Numbers naps;
    const auto napper = spawn_actor<Napper>({.idle_timeout = 100ms}, &naps);
    const auto actor = doer({.idle_timeout = 100ms});
    sleep_for(60ms);
    actor.send(Do([] { sleep_for(150ms); }));
    EXPECT_EQ(actor.join().reason, ExitReason::stopped);
    EXPECT_EQ(watch.ms(), 310);
    EXPECT_EQ(naps, (Numbers{100, 200, 300}));
  });
}

}  // namespace
}  // namespace weft::test
