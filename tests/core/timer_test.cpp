#include <algorithm>
#include <atomic>
#include <memory>
#include <thread>
#include <vector>

#include <weft/runtime.hpp>
#include <weft/timer.hpp>

#include "support/tasks.hpp"

namespace weft::test {
namespace {

TEST(Timer, FiresInOrderOfDeadlineNeverEarlyAndHardlyLate) {
  for_seeds({.seeds = 20, .loops = 1}, [] {
    std::vector<TimePoint> fired;
    std::vector<Timer> doomed;
    for (int i = 0; i < 200; ++i) {
      const auto delay =
          1ms + std::chrono::nanoseconds(testing::random(std::uint64_t{2} << testing::random(50)));
      set_timeout(delay, [&fired, deadline = now() + delay] {
        EXPECT_GE(now(), deadline);
        EXPECT_LE(now(), deadline + 100us);
        fired.push_back(deadline);
      });
      doomed.push_back(set_timeout(delay + 3ms, [] { ADD_FAILURE() << "it was cancelled"; }));
      dawdle();
      doomed.back().cancel();
    }
    sleep_for(std::chrono::days(20));
    EXPECT_EQ(fired.size(), 200U);
    EXPECT_TRUE(std::ranges::is_sorted(fired));
  });
}

TEST(Timer, EqualDeadlinesKeepTheirOrder) {
  std::vector<int> order;
  in_order([&] {
    for (int i = 0; i < 5; ++i) {
      set_timeout(1h - i * 10min, [&order, i] { order.push_back(i); });
      sleep_for(10min);
    }
  });
  EXPECT_EQ(order, (std::vector{0, 1, 2, 3, 4}));
}

TEST(Timer, IsNeverEarlyOnTheRealClockEvenAfterALongComputation) {
  run({.loops = 1}, [] {
    for (int i = 0; i < 2'000; ++i) {
      if (i % 500 == 0) std::this_thread::sleep_for(3ms);
      const auto delay = 1ms + i * 3us;
      set_timeout(delay, [deadline = now() + delay] { EXPECT_GE(now(), deadline); });
    }
    const TimePoint start = now();
    sleep_for(2ms);
    EXPECT_GE(now() - start, 2ms);
  });
}

TEST(Timer, OddDelaysAreClamped) {
  in_order([] {
    const Stopwatch watch;
    long fired_at = -1;
    set_timeout(-5s, [&] { fired_at = watch.ms(); });
    const Timer endless = set_timeout(std::chrono::hours::max(), [] { ADD_FAILURE(); });
    sleep_for(std::chrono::duration<double>(1.5));
    sleep_for(std::chrono::hours::min());
    sleep_until(TimePoint::min());
    EXPECT_EQ(fired_at, 1);
    EXPECT_EQ(watch.ms(), 1500);
    EXPECT_TRUE(endless.active());
    endless.cancel();
  });
}

TEST(Timer, OneThatIsDueCanStillBeCancelled) {
  in_order([] {
    Timer second;
    set_timeout(1ms, [&] { second.cancel(); });
    second = set_timeout(1ms, [] { ADD_FAILURE(); });
    sleep_for(2ms);
    EXPECT_FALSE(second.active());
  });
}

TEST(Timer, CancellingReleasesTheCallbackThoughTheHandleLives) {
  std::atomic<int> alive = 0;
  Timer timer;
  in_order([&] {
    timer = set_timeout(1h, [token = Token(alive)] {});
    timer.cancel();
    sleep_for(1ms);
    EXPECT_EQ(alive, 0);
  });
  timer.cancel();
  timer.ref();
  EXPECT_FALSE(timer.active());
}

TEST(Timer, UnreferencedFiresOnlyWhileSomethingElseKeepsTheRuntimeAlive) {
  int beats = 0;
  bool referenced_again = false;
  Timer interval;
  in_order([&] {
    interval = set_interval(10ms, [&] { ++beats; });
    interval.unref();
    const Timer timer = set_timeout(35ms, [&] { referenced_again = true; });
    timer.unref();
    timer.ref();
  });
  EXPECT_EQ(beats, 3);
  EXPECT_TRUE(referenced_again);
  EXPECT_FALSE(interval.active());
}

TEST(Interval, NeitherDriftsNorOverlapsItself) {
  std::vector<long> starts;
  Timer timer;
  in_order([&] {
    timer = set_interval(10ms, [&, watch = Stopwatch()] {
      starts.push_back(watch.ms());
      sleep_for(starts.size() == 2 ? 25ms : 3ms);
      if (starts.size() == 4) timer.cancel();
    });
  });
  EXPECT_EQ(starts, (std::vector<long>{10, 20, 50, 60}));
}

TEST(Interval, GoesOnAfterAnException) {
  const Reports reports;
  in_order([] {
    const Timer timer = set_interval(10ms, [] { fail_with("oops"); });
    sleep_for(35ms);
    timer.cancel();
  });
  EXPECT_EQ(reports.lines().size(), 3U);
}

TEST(Timer, ACancelFromAnotherLoopMayRaceItsFiring) {
  std::atomic<int> alive = 0;
  for_seeds({.seeds = sanitized ? 20 : 200}, [&] {
    const Timer once = set_timeout(1ms, [token = Token(alive)] { dawdle(); });
    const Timer repeating = set_interval(1ms, [token = Token(alive)] { dawdle(); });
    spawn_on(1, [&] {
      dawdle();
      once.cancel();
      repeating.unref();
      repeating.cancel();
    }).get();
  });
  EXPECT_EQ(alive, 0);
}

TEST(Timer, APlainThreadMayCancelWhileTheRuntimeEnds) {
  std::atomic<int> alive = 0;
  for (int round = 0; round < 30; ++round) {
    std::jthread canceller;
    run({.loops = 1}, [&] {
      std::vector<Timer> timers;
      timers.reserve(50);
      for (int i = 0; i < 50; ++i) timers.push_back(set_timeout(1h, [token = Token(alive)] {}));
      for (int i = 1; i < 50; ++i) timers[i].unref();
      canceller = std::jthread([timers] {
        for (const Timer& timer : timers) timer.cancel();
      });
    });
    EXPECT_EQ(alive, 0);
  }
}

TEST(Timer, TheMemoryOfABurstComesBack) {
  if (sanitized) GTEST_SKIP() << "a sanitizer keeps what is freed";
  run({.loops = 1}, [] {
    const std::size_t before = resident_bytes();
    for (int i = 0; i < 1'000'000; ++i) set_timeout(1ms, [] {});
    const std::size_t burst = resident_bytes() - before;
    for (const TimePoint patience = now() + 30s; resident_bytes() > before + burst / 4; sleep_for(50ms)) {
      ASSERT_LT(now(), patience);
    }
  });
}

TEST(Timer, ArmingAndCancellingLeavesNothingBehind) {
  run({.loops = 1}, [] { expect_flat_memory([] { set_timeout(1h, [] {}).cancel(); }); });
}

}  // namespace
}  // namespace weft::test
