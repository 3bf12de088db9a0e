#include <thread>

#include <weft/callbacks.hpp>
#include <weft/priority.hpp>
#include <weft/runtime.hpp>
#include <weft/scope.hpp>

#include "actors.hpp"

namespace weft::test {
namespace {

constexpr Priority background = Priority::background;

Priority priority_in(const ActorRef<Doer>& actor) {
  Priority seen{};
  actor.ask(Do([&] { seen = this_task::priority(); }));
  return seen;
}

TEST(Priority, IsInheritedByWhatTheWorkStarts) {
  for_seeds({.seeds = 10}, [] {
    const auto normal = doer();
    const Do check = [&] {
      const auto own = [] { return this_task::priority(); };
      EXPECT_EQ(own(), background);
      EXPECT_EQ(spawn(own).get(), background);
      EXPECT_EQ(spawn_on(some_loop(), own).get(), background);
      EXPECT_EQ(spawn_anywhere(own).get(), background);
      EXPECT_EQ(priority_in(doer()), background);
      set_timeout(1ms, [&] { EXPECT_EQ(own(), background); });
      sleep_for(2ms);

      EXPECT_EQ(spawn({.priority = Priority::normal}, own).get(), Priority::normal);
      EXPECT_EQ(priority_in(doer({.priority = Priority::normal})), Priority::normal);
      EXPECT_EQ(priority_in(normal), Priority::normal);
      EXPECT_EQ(own(), background);
    };
    spawn({.priority = background}, check).get();
    doer({.priority = background}).ask(check);
    doer({.loop = some_loop(), .priority = background}).ask(check);
    with_priority(background, check);
    EXPECT_EQ(this_task::priority(), Priority::normal);
  });
}

TEST(Priority, BackgroundWorkRunsAfterOtherWorkThatIsReady) {
  in_order([] {
    spawn({.priority = background}, [] {}).get();  // It has had its share.
    Lines order;
    const auto note = [&](const char* name) { return Do([&order, name] { order.emplace_back(name); }); };
    const auto task = spawn({.priority = background}, note("background"));
    const auto sent = spawn_on(0, {.priority = background}, note("background"));
    const auto marked = spawn([&] { with_priority(background, note("background")); });
    doer({.priority = background}).send(note("background"));
    doer({.loop = 0, .priority = background}).send(note("background"));
    const auto other = spawn(note("normal"));
    doer().send(note("normal"));
    settle();
    Lines expected(2, "normal");
    expected.resize(7, "background");
    EXPECT_EQ(order, expected);
  });
}

TEST(Priority, BackgroundWorkGetsASmallShareOfABusyLoop) {
  const auto share = [](const Do& step, int steps) {
    std::array<int, 2> counts{};
    const auto work = [&](Priority priority) {
      return spawn({.priority = priority}, [&, priority] {
        for (int& count = counts[static_cast<int>(priority)]; counts[1] < steps; ++count) {
          step();
          checkpoint();
        }
      });
    };
    const std::array tasks{work(background), work(background), work(background), work(Priority::normal)};
    for (const Task<>& task : tasks) task.get();
    return static_cast<double>(counts[1]) / (counts[0] + counts[1]);
  };
  in_order([&] { EXPECT_NEAR(share([] {}, 200'000), 1.0 / 16, 0.02); });
  run({.loops = 1}, [&] { EXPECT_LT(share([] { compute_for(5us); }, 200), 0.5); });
}

TEST(Priority, ASlowBackgroundActorDelaysTheRestByOneHandler) {
  run({.loops = 1}, [] {
    int handled = 0;
    const auto slow = doer({.priority = background});
    for (int i = 0; i < 200; ++i) {
      slow.send(Do([&] {
        compute_for(500us);
        ++handled;
      }));
    }
    for (int i = 0; i < 20; ++i) {
      const int before = handled;
      // One wait: `sleep_for` may yield first.
      EXPECT_FALSE(Waiter({"a moment"}).park_until(now() + 100us, [] { return true; }));
      EXPECT_LE(handled - before, 1);
    }
    slow.kill();
    slow.join();
  });
}

TEST(Priority, ALoopThatWasHeldUpGivesBackgroundWorkNoSecondSlice) {
  const auto handlers_before_task = [] {
    int handled = 0;
    const auto slow = doer({.priority = background});
    slow.ask(Do([] {}));
    Waiter ready({"the first handler"});
    std::function<void()> hold_up = [&] {
      if (handled == 0) return void(set_immediate(hold_up));
      ready.wake();
      compute_for(20ms);
    };
    set_immediate([&] {
      for (int i = 0; i < 3; ++i) {
        slow.send(Do([&] {
          compute_for(100us);
          ++handled;
        }));
      }
      hold_up();
    });
    ready.park([] { return false; });
    const int result = handled;
    slow.stop();
    slow.join();
    EXPECT_LE(result, 2);
    return result;
  };
  // If any other work gets a slice after the first handler, the second is rightly due. That is rare.
  const Options options{.loops = 1, .stall_limit = std::chrono::hours::max()};
  int handlers = 0;
  for (int trial = 0; trial < 3 && handlers != 1; ++trial) handlers = run(options, handlers_before_task);
  EXPECT_EQ(handlers, 1);
}

TEST(Priority, ALoopWithOnlyBackgroundWorkStealsOtherWork) {
  run({.loops = 2}, [] {
    std::atomic<bool> busy{false};
    const auto filler = spawn_on(1, {.priority = background}, [&] {
      for (busy = true;;) checkpoint();
    });
    while (!busy) sleep_for(1ms);
    std::atomic<bool> ran{false};
    doer().send(Do([&] { ran = true; }));
    while (!ran) std::this_thread::yield();
  });
}

TEST(Priority, BackgroundActorsAreStolenAndWokenFromPlainThreads) {
  run({.loops = 2}, [] {
    const auto actor = doer({.priority = background});
    std::atomic<int> ran{0};
    const Do count = [&] { ran += this_task::priority() == background ? 1 : 100; };
    actor.send(count);
    while (ran == 0) std::this_thread::yield();
    std::jthread([&] { actor.ask(count); }).join();
    EXPECT_EQ(ran, 2);
  });
}

}  // namespace
}  // namespace weft::test
