// Phases, callbacks and fairness.
#include <sys/resource.h>

#include <atomic>
#include <functional>
#include <string>
#include <thread>
#include <vector>

#include <weft/callbacks.hpp>
#include <weft/offload.hpp>
#include <weft/runtime.hpp>
#include <weft/timer.hpp>

#include "support/tasks.hpp"

namespace weft::test {
namespace {

struct Log {
  auto note(const char* word) {
    return [this, word] { text += text.empty() ? word : std::string(" ") + word; };
  }
  std::string text;
};

TEST(Phases, RunInOrder) {
  Log log;
  in_order([&] {
    set_timeout(1ms, [&] {
      set_timeout(0ms, log.note("timer"));
      queue_close_callback(log.note("close"));
      set_immediate(log.note("immediate"));
      spawn(log.note("task")).detach();
      queue_microtask(log.note("microtask"));
      next_tick(log.note("tick"));
    });
  });
  EXPECT_EQ(log.text, "tick microtask task immediate close timer");
}

TEST(Phases, ATickFromAMicrotaskWaitsForTheOtherMicrotasks) {
  Log log;
  in_order([&] {
    queue_microtask([&] {
      next_tick(log.note("late-tick"));
      queue_microtask(log.note("third"));
    });
    queue_microtask(log.note("second"));
    next_tick([&] { next_tick(log.note("nested-tick")); });
  });
  EXPECT_EQ(log.text, "nested-tick second third late-tick");
}

TEST(Phases, TicksComeBetweenImmediatesAndANestedImmediateWaitsATurn) {
  Log log;
  in_order([&] {
    set_immediate([&] {
      set_immediate(log.note("nested"));
      next_tick(log.note("tick"));
      queue_close_callback(log.note("close"));
    });
    set_immediate(log.note("second"));
  });
  EXPECT_EQ(log.text, "tick second close nested");
}

TEST(Phases, ACallbackThatWaitsGoesOnInTheTaskPhase) {
  Log log;
  in_order([&] {
    set_timeout(1ms, [&] {
      set_immediate(log.note("immediate"));
      next_tick(log.note("tick"));
      yield();
      log.note("resumed")();
    });
    set_timeout(1ms, log.note("timer"));
  });
  EXPECT_EQ(log.text, "tick timer resumed immediate");
}

TEST(Callbacks, EveryKindMayWait) {
  int finished = 0;
  for_seeds({.seeds = 20}, [&] {
    const auto waits = [&] {
      sleep_for(1h);
      ++finished;
    };
    next_tick(waits);
    queue_microtask(waits);
    set_immediate(waits);
    queue_close_callback(waits);
    set_timeout(1s, waits);
  });
  EXPECT_EQ(finished, 100);
}

TEST(Callbacks, AnExceptionIsReportedWithItsOriginAndTheLoopGoesOn) {
  const Reports reports;
  bool went_on = false;
  in_order([&] {
    set_immediate([] { fail_with("oops"); });
    set_immediate([&] { went_on = true; });
  });
  EXPECT_TRUE(went_on);
  ASSERT_EQ(reports.lines().size(), 1U);
  EXPECT_PRED2(contains, reports.lines()[0], "loop_test.cpp:");
  EXPECT_PRED2(contains, reports.lines()[0], "oops");
}

TEST(Callbacks, OffALoopTheErrorNamesTheCall) {
  EXPECT_PRED2(contains, thrown_by([] { set_immediate([] {}); }), "set_immediate was called on a thread");
  EXPECT_PRED2(contains, thrown_by([] { set_timeout(1s, [] {}); }), "set_timeout was called on a thread");
  EXPECT_PRED2(contains, thrown_by([] { spawn([] {}).get(); }), "spawn was called on a thread");
  EXPECT_PRED2(contains, thrown_by([] { spawn_on(0, [] {}).get(); }), "spawn_on was called on a thread");
}

/// Repeats `step` on a real loop until a timer, an immediate and another task have all had their turn.
void expect_no_starvation(const std::function<void()>& step) {
  run({.loops = 1}, [&] {
    int served = 0;
    set_timeout(1ms, [&] { ++served; });
    set_immediate([&] { ++served; });
    const Task other = spawn([&] { ++served; });
    const TimePoint patience = now() + 20s;
    while (served < 3 && now() < patience) step();
    EXPECT_EQ(served, 3);
  });
}

TEST(Fairness, WaitsThatFinishAtOnceStarveNothing) {
  const Promise<int> ready;
  ready.set_value(1);
  expect_no_starvation([&] { ready.future().get(); });
  expect_no_starvation([] { yield(); });
  expect_no_starvation([] { checkpoint(); });
  expect_no_starvation([] { spawn([] {}).get(); });
  expect_no_starvation([] { spawn_anywhere([] {}).get(); });
}

TEST(Fairness, SlowStepsEndASliceLongBeforeItsBudget) {
  int steps = 0;
  expect_no_starvation([&] {
    std::this_thread::sleep_for(1ms);
    ++steps;
    checkpoint();
  });
  EXPECT_LT(steps, 1000);
}

TEST(Fairness, TasksThatSpawnTheirSuccessorStarveNothing) {
  bool fired = false;
  const std::function<void()> relay = [&] {
    if (!fired) spawn(relay).detach();
  };
  run({.loops = 1}, [&] {
    set_timeout(1ms, [&] { fired = true; });
    relay();
  });
  EXPECT_TRUE(fired);
}

TEST(Fairness, AHeartbeatKeepsTimeBesideTimersThatAreRearmedContinuously) {
  in_order([] {
    const Stopwatch watch;
    std::vector<long> beats;
    const Timer heartbeat = set_interval(10ms, [&] { beats.push_back(watch.ms()); });
    std::vector<Timer> timers(10'000);
    for (int round = 0; round < 14; ++round) {
      for (Timer& timer : timers) {
        timer.cancel();
        timer = set_timeout(5ms, [] {});
      }
      sleep_for(3ms);
    }
    heartbeat.cancel();
    EXPECT_EQ(beats, (std::vector<long>{10, 20, 30, 40}));
  });
}

TEST(Fairness, OtherLoopsKeepServingWhileOneSpins) {
  run({.loops = 2}, [] {
    std::atomic<bool> served = false;
    const Promise<> spinning;
    const Task stuck = spawn_on(1, [&] {
      spinning.set_value();
      while (!served) std::this_thread::yield();
    });
    spinning.future().get();
    sleep_for(1ms);
    EXPECT_EQ(spawn_anywhere([] { return offload([] { return 1; }) + this_loop::index(); }).get(), 1U);
    served = true;
  });
}

TEST(Idle, ARuntimeWithNothingToDoNeitherSpinsNorWakes) {
  if (sanitized) GTEST_SKIP() << "a sanitizer has a thread of its own";
  run({.loops = 2}, [] {
    spawn_on(1, [] { offload([] {}); }).get();
    const auto is_quiet = [] {
      rusage before{};
      rusage after{};
      getrusage(RUSAGE_SELF, &before);
      const std::clock_t cpu = std::clock();
      sleep_for(300ms);
      getrusage(RUSAGE_SELF, &after);
      return std::clock() - cpu < CLOCKS_PER_SEC / 50 && after.ru_nvcsw - before.ru_nvcsw < 30;
    };
    // On a busy machine the threads may be late in going to sleep.
    sleep_for(20ms);
    EXPECT_TRUE(is_quiet() || is_quiet());
  });
}

}  // namespace
}  // namespace weft::test
