#include <oneapi/tbb/info.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_group.h>

#include <atomic>
#include <latch>
#include <memory>
#include <thread>
#include <vector>

#include <weft/offload.hpp>
#include <weft/runtime.hpp>

#include "support/tasks.hpp"

namespace weft::test {
namespace {

TEST(Offload, RunsElsewhereAndComesBackWithAValueOrAnException) {
  run({.loops = 1}, [] {
    const pid_t loop = gettid();
    EXPECT_NE(offload(gettid), loop);
    EXPECT_NE(blocking(gettid), loop);
    EXPECT_EQ(*offload([] { return std::make_unique<int>(3); }), 3);
    EXPECT_EQ(thrown_by([] { offload([] { fail_with("oops"); }); }), "oops");
    EXPECT_TRUE(offload([] { return offload(gettid) == gettid(); }));
    EXPECT_EQ(gettid(), loop);
  });
  EXPECT_EQ(offload(gettid), gettid());
}

TEST(Offload, FillsEveryThreadAndStartsJobsInOrder) {
  run({.loops = 1, .offload_threads = 3}, [] {
    std::latch together(3);
    std::vector<Task<>> tasks;
    tasks.reserve(3);
    for (int i = 0; i < 3; ++i) tasks.push_back(spawn([&] { offload([&] { together.arrive_and_wait(); }); }));
    for (const auto& task : tasks) task.get();
  });
  run({.loops = 1, .offload_threads = 1}, [] {
    int next = 0;
    std::vector<Task<int>> tasks;
    tasks.reserve(300);
    for (int i = 0; i < 300; ++i) tasks.push_back(spawn([&] { return offload([&] { return next++; }); }));
    for (int i = 0; i < 300; ++i) EXPECT_EQ(tasks[i].get(), i);
  });
}

TEST(Offload, AQuickJobIsNeverHeldUpBehindASlowOne) {
  run({.loops = 1, .offload_threads = 2}, [] {
    for (int round = 0; round < 200; ++round) {
      std::latch quick_ones(8);
      std::vector<Task<>> tasks;
      tasks.reserve(9);
      for (int i = 0; i < 9; ++i) {
        tasks.push_back(spawn([&, slow = i == round % 9] {
          offload([&] { slow ? quick_ones.wait() : void(); });
          if (!slow) quick_ones.count_down();
        }));
      }
      for (const auto& task : tasks) task.get();
    }
  });
}

TEST(Offload, NeitherPoolStarvesTheOther) {
  run({.loops = 1, .offload_threads = 1, .blocking_threads = 1}, [] {
    const Task disk = spawn([] { blocking(wait_for_ever); });
    yield();
    EXPECT_EQ(offload([] { return 1; }), 1);
    disk.cancel();
    const Task cpu = spawn([] { offload(wait_for_ever); });
    yield();
    EXPECT_EQ(blocking([] { return 2; }), 2);
  });
}

TEST(Offload, CancellingSkipsAQueuedJobAndWaitsForARunningOne) {
  run({.loops = 1, .offload_threads = 1}, [] {
    const Promise<> started;
    const Task running = spawn([&] {
      return offload([&](const std::stop_token& token) {
        started.set_value();
        while (!token.stop_requested()) std::this_thread::yield();
        EXPECT_TRUE(this_task::cancelled());
        return 7;
      });
    });
    started.future().get();
    EXPECT_THROW(with_timeout(1ms, [] { offload([] { ADD_FAILURE() << "it was cancelled"; }); }), TimedOut);
    running.cancel();
    EXPECT_EQ(running.get(), 7);
    EXPECT_THROW(with_timeout(5ms, [] { offload(wait_for_ever); }), TimedOut);
  });
}

TEST(Offload, AJobThatRacesCancellationHasEitherRunOrNotAndTheNextWaitThrows) {
  for_seeds({.seeds = sanitized ? 30 : 300}, [] {
    bool ran = false;
    bool returned = false;
    const Task task = spawn_on(some_loop(), [&] {
      offload([&] { ran = true; });
      returned = true;
      wait_for_ever();
    });
    dawdle();
    task.cancel();
    EXPECT_THROW(task.get(), FutureCancelled);
    sleep_for(1s);
    EXPECT_EQ(ran, returned);
  });
}

TEST(Offload, JobsFromManyLoopsRaceCancellationOnRealThreads) {
  std::atomic<int> ran = 0;
  std::atomic<int> returned = 0;
  const auto churn = [&] {
    for (int round = 0; round < 100; ++round) {
      std::vector<Task<>> tasks;
      tasks.reserve(20);
      for (int i = 0; i < 20; ++i)
        tasks.push_back(spawn([&] { returned += offload([&] { return ++ran > 0; }); }));
      tasks[round % 20].get();
    }
  };
  run({.loops = 2}, [&] {
    const Task other = spawn_on(1, churn);
    churn();
    other.get();
  });
  EXPECT_GE(ran, 200);
  EXPECT_EQ(ran, returned);
}

TEST(Offload, AJobMayUseParallelAlgorithms) {
#if WEFT_TSAN
  GTEST_SKIP() << "the sanitizer cannot see how oneTBB's workers synchronize";
#endif
  std::atomic<long> sum = 0;
  run([&] { offload([&] { tbb::parallel_for(0, 10'000, [&](int i) { sum += i; }); }); });
  EXPECT_EQ(sum, 49'995'000);
}

TEST(Offload, AJobThatWaitsInOneTbbLendsItsContextToNoOtherJob) {
#if WEFT_TSAN
  GTEST_SKIP() << "the sanitizer cannot see how oneTBB's workers synchronize";
#endif
  if (tbb::info::default_concurrency() < 2) GTEST_SKIP() << "oneTBB has no worker";
  const ContextKey<int> user;
  const Promise<> waiting;
  std::latch taken(1);
  std::latch finished(1);
  const auto wait_for_worker = [&] {
    tbb::task_group group;
    group.run([&] {
      taken.count_down();
      finished.wait();
    });
    taken.wait();
    waiting.set_value();
    group.wait();
  };
  std::atomic<int> strangers = 0;
  const auto look = [&](int) {
    if (user.get() != nullptr) ++strangers;
    std::this_thread::sleep_for(100us);
  };
  run({.loops = 1, .offload_threads = 2}, [&] {
    const Task first = spawn([&] { user.with(1, [&] { offload(wait_for_worker); }); });
    waiting.future().get();
    offload([&] { tbb::parallel_for(0, 50, look); });
    finished.count_down();
    first.get();
  });
  EXPECT_EQ(strangers, 0);
}

TEST(Offload, CancellingAJobNeverStopsTheNextOnItsThread) {
  run({.loops = 1, .offload_threads = 1}, [] {
    for (int round = 0; round < 300; ++round) {
      const Task doomed = spawn([&] { offload([&] { round % 2 == 0 ? wait_for_ever() : void(); }); });
      const Task next = spawn([] { return offload(this_task::cancelled); });
      for (int turn = 0; turn <= round % 7; ++turn) yield();
      doomed.cancel();
      ASSERT_FALSE(next.get());
    }
  });
}

TEST(Offload, AnAnswerReachesALoopThatIsNeverShortOfTasks) {
  run({.loops = 1}, [] {
    std::vector<Task<>> busy(100);
    for (Task<>& task : busy) {
      task = spawn([] {
        for (;;) yield();
      });
    }
    for (int i = 0; i < 20; ++i) EXPECT_EQ(offload([i] { return i; }), i);
  });
}

TEST(Offload, CarriesErrnoThereAndBack) {
  run({.loops = 1}, [] {
    EXPECT_EQ(blocking([] { return close(-1); }), -1);
    EXPECT_EQ(errno, EBADF);
    offload([](const std::stop_token&) { errno = ERANGE; });
    EXPECT_EQ(errno, ERANGE);
    errno = 0;
    EXPECT_EQ(offload([] { return errno; }), 0);
    EXPECT_EQ(errno, 0);
  });
}

}  // namespace
}  // namespace weft::test
