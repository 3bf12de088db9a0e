// The exit rule, shutdown, Runtime and options.
#include <sched.h>

#include <atomic>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <limits>
#include <thread>
#include <vector>

#include <weft/callbacks.hpp>
#include <weft/offload.hpp>
#include <weft/runtime.hpp>
#include <weft/timer.hpp>

#include "config/cgroup.hpp"
#include "support/tasks.hpp"

namespace weft::test {
namespace {

TEST(Exit, WaitsForWorkThatHopsBetweenLoopsTimersAndJobs) {
  int hops = 0;
  const std::function<void()> hop = [&] {
    if (++hops % 12 == 0) return;
    switch (testing::random(5)) {
      case 0: spawn_on(some_loop(), hop).detach(); break;
      case 1: spawn_anywhere(hop).detach(); break;
      case 2: set_timeout(1h, hop); break;
      case 3: set_immediate(hop); break;
      default: offload(dawdle), hop();
    }
  };
  for_seeds({.seeds = 100, .loops = 3}, [&] { spawn(hop).detach(); });
  EXPECT_EQ(hops, 1200);
}

TEST(Exit, CancelsParkedTasksWhoseCleanupMayUseTheWholeRuntime) {
  int cleaned = 0;
  for_seeds({.seeds = 50, .loops = 3}, [&] {
    spawn_on(some_loop(), [&] {
      const auto cleanup = defer([&] {
        sleep_for(1s);
        cleaned += spawn_on(some_loop(), [] { return offload([] { return 1; }); }).get();
        spawn_anywhere(wait_for_ever).detach();
      });
      wait_for_ever();
    }).detach();
  });
  EXPECT_EQ(cleaned, 50);
}

TEST(Exit, AnExceptionCancelsEverythingAtOnceAndIsRethrown) {
  std::atomic<int> alive = 0;
  const auto main = [&] {
    set_interval(1h, [token = Token(alive)] {});
    spawn_on(1, [token = Token(alive)] { sleep_for(1h); }).detach();
    spawn([token = Token(alive)] { blocking(wait_for_ever); }).detach();
    spawn([token = Token(alive)] {
      for (;;) yield();
    }).detach();
    sleep_for(1ms);
    fail_with("oops");
  };
  EXPECT_EQ(thrown_by([&] { run({.loops = 2}, main); }), "oops");
  EXPECT_EQ(alive, 0);
}

TEST(Exit, KeepAliveHoldsItForAThread) {
  const Promise<> promise;
  bool called = false;
  std::jthread thread;
  run([&] {
    promise.future().on_done([&] { called = true; });
    thread = std::jthread([&, keep = KeepAlive()] {
      std::this_thread::sleep_for(20ms);
      promise.set_value();
    });
  });
  EXPECT_TRUE(called);
}

TEST(Exit, HandlesOutliveTheRuntime) {
  Task<int> finished;
  Task<> parked;
  run([&] {
    finished = spawn([] { return 3; });
    parked = spawn(wait_for_ever);
    EXPECT_PRED2(contains, thrown_by([] { run([] {}); }), "weft::run was called on a loop");
  });
  EXPECT_EQ(finished.get(), 3);
  EXPECT_THROW(parked.get(), FutureCancelled);
}

TEST(Runtime, TakesWorkFromManyThreadsUntilItIsShutDown) {
  Runtime runtime({.loops = 2});
  std::atomic<int> accepted = 0;
  std::atomic<int> ran = 0;
  const auto submit = [&] {
    const auto until_refused = [&] {
      for (;; ++accepted) runtime.submit([&] { ++ran; }).get();
    };
    EXPECT_THROW(until_refused(), RuntimeStopped);
  };
  {
    const std::jthread first(submit);
    const std::jthread second(submit);
    while (accepted < 200) std::this_thread::yield();
    runtime.shutdown();
  }
  EXPECT_EQ(ran, accepted);
}

TEST(Runtime, ShutdownDrainsAndThenCancelsWhatOutlastsItsGrace) {
  Runtime patient;
  const Future quick = patient.submit([] { sleep_for(5ms); });
  patient.shutdown();
  EXPECT_EQ(quick.state(), FutureState::finished);

  Runtime hasty;
  const Future slow = hasty.submit([] { sleep_for(1h); });
  hasty.shutdown(5ms);
  EXPECT_EQ(slow.state(), FutureState::cancelled);
}

TEST(Runtime, MayBeShutDownByItsOwnTaskOrJob) {
  Runtime by_task;
  by_task.block_on([&] { by_task.shutdown(); });
  EXPECT_THROW(by_task.submit([] {}), RuntimeStopped);

  Runtime by_job;
  by_job.block_on([&] { blocking([&] { by_job.shutdown(); }); });
  EXPECT_THROW(by_job.submit([] {}), RuntimeStopped);
}

TEST(Runtime, TwoInOneProcessWaitForEachOther) {
  Runtime first({.loops = 1});
  {
    Runtime second({.loops = 3});
    const auto ask_back = [&] { return 10 * this_loop::count() + first.block_on(this_loop::count); };
    for (int i = 0; i < 100; ++i) EXPECT_EQ(first.block_on([&] { return second.block_on(ask_back); }), 31U);
    const auto give_up = [&] { with_timeout(1ms, [&] { second.block_on(wait_for_ever); }); };
    EXPECT_THROW(first.block_on(give_up), TimedOut);
  }
  EXPECT_EQ(first.block_on([] { return Runtime({.loops = 2}).block_on(this_loop::count); }), 2U);
}

// NOLINTBEGIN(concurrency-mt-unsafe): no runtime is running while the environment changes
std::string loops_with(const char* name, const char* value) {
  setenv(name, value, 1);
  std::string loops;
  const std::string error = thrown_by([&] { loops = std::to_string(run(this_loop::count)); });
  unsetenv(name);
  return loops.empty() ? error : loops;
}
// NOLINTEND(concurrency-mt-unsafe)

TEST(Options, TheEnvironmentSetsDefaultsAndBadValuesAreNamed) {
  EXPECT_EQ(loops_with("WEFT_LOOPS", " 3\r\n"), "3");
  EXPECT_PRED2(contains, loops_with("WEFT_LOOPS", "many"), "WEFT_LOOPS is \"many\"");
  EXPECT_PRED2(contains, loops_with("WEFT_LOOPS", "0"), "WEFT_LOOPS is 0");
  EXPECT_PRED2(contains, loops_with("WEFT_POLLER", "select"), "must be epoll or io_uring");
  EXPECT_PRED2(contains, thrown_by([] { run({.loops = 1 << 20}, [] {}); }), "Options::loops");
  EXPECT_PRED2(contains, thrown_by([] { Runtime({.stack_size = 256}); }), "stack_size is 256 bytes");
  EXPECT_PRED2(contains, thrown_by([] { run({.blocking_threads = 0}, [] {}); }), "blocking_threads");
}

TEST(Options, ThereIsALoopForEachCoreThatAffinityAllows) {
  const std::jthread pinned([] {
    cpu_set_t one{};
    CPU_SET(sched_getcpu(), &one);
    ASSERT_EQ(sched_setaffinity(0, sizeof one, &one), 0);
    EXPECT_EQ(loops_with("WEFT_LOOPS", ""), "1");
  });
}

std::size_t cores_with(const std::vector<std::pair<const char*, const char*>>& files) {
  const std::filesystem::path root = ::testing::TempDir() + "weft-cgroup-" + std::to_string(getpid());
  for (const auto& [name, text] : files) {
    create_directories((root / name).parent_path());
    std::ofstream(root / name) << text;
  }
  const std::size_t cores = detail::cgroup_cores(root / "self", root);
  remove_all(root);
  return cores;
}

TEST(Options, TheTightestCgroupQuotaCountsRoundedUp) {
  constexpr std::size_t unlimited = std::numeric_limits<std::size_t>::max();
  EXPECT_EQ(cores_with({}), unlimited);
  EXPECT_EQ(cores_with({{"self", "0::/\n"}, {"cpu.max", "max 100000\n"}}), unlimited);
  EXPECT_EQ(cores_with({{"self", "0::/host/only\n"}, {"cpu.max", "50000 100000\n"}}), 1U);
  EXPECT_EQ(cores_with({{"self", "0::/a/b\n"}, {"a/cpu.max", "250000 100000\n"}, {"a/b/cpu.max", "8 1\n"}}),
            3U);
  EXPECT_EQ(cores_with({{"self", "5:cpuset:/y\n4:cpu,cpuacct:/x\n"},
                        {"cpu/x/cpu.cfs_quota_us", "200000\n"},
                        {"cpu/x/cpu.cfs_period_us", "100000\n"},
                        {"cpu/cpu.cfs_quota_us", "-1\n"}}),
            2U);
}

TEST(Runtime, ALaterShutdownShortensTheGrace) {
  Future<> sleeper;
  {
    Runtime runtime({.loops = 2});
    sleeper = runtime.submit([] { sleep_for(5s); });
    runtime.block_on([&] { runtime.shutdown(); });
  }
  EXPECT_EQ(sleeper.state(), FutureState::cancelled);
}

}  // namespace
}  // namespace weft::test
