#include <cstdlib>
#include <set>
#include <string>
#include <vector>

#include <weft/offload.hpp>
#include <weft/runtime.hpp>
#include <weft/timer.hpp>

#include "support/tasks.hpp"

namespace weft::test {
namespace {

std::string trace(std::uint64_t seed) {
  return testing::simulate({.seed = seed, .loops = 3}, [] {
    std::string log;
    std::vector<Task<>> tasks;
    for (const char name : {'a', 'b', 'c', 'd'}) {
      tasks.push_back(spawn_anywhere([&log, name] {
        log += name + std::to_string(this_loop::index());
        offload([&] { log += name; });
        yield();
        log += name;
      }));
    }
    for (const Task<>& task : tasks) task.get();
    return log;
  });
}

TEST(Simulator, ASeedReplaysExactlyAndSeedsDiffer) {
  std::set<std::string> traces;
  for (std::uint64_t seed = 0; seed < 40; ++seed) {
    const std::string first = trace(seed);
    EXPECT_EQ(trace(seed), first);
    traces.insert(first);
  }
  EXPECT_GT(traces.size(), 20U);
}

TEST(Simulator, AnHourOfTimeoutsPassesWithoutWaiting) {
  const TimePoint real_start = now();
  testing::simulate({}, [] {
    const Stopwatch watch;
    for (int minute = 0; minute < 60; ++minute) EXPECT_THROW(with_timeout(1min, wait_for_ever), TimedOut);
    blocking([] { sleep_for(1h); });
    EXPECT_EQ(watch.ms(), 7'200'000);
  });
  EXPECT_LT(now() - real_start, 1min);
}

TEST(Simulator, AHangNamesTheSeedAndWhatIsParkedAndIsUnwound) {
  std::atomic<int> alive = 0;
  const std::string report = thrown_by([&] {
    testing::simulate({.seed = 17}, [&] {
      spawn_on(1, {.name = "sleeper"}, [token = Token(alive)] { wait_for_ever(); }).get();
    });
  });
  EXPECT_EQ(report,
            "seed 17 hung: everything is waiting\n"
            "  parked on loop 0: the main task\n"
            "  parked on loop 1: task sleeper");
  EXPECT_EQ(alive, 0);
}

TEST(Simulator, EndlessWorkIsAHangToo) {
  const auto ticking = [] { set_interval(1min, [] {}); };
  EXPECT_PRED2(contains, thrown_by([&] { testing::simulate({.time_limit = 1h}, ticking); }), "time limit");
  const auto spinning = [] {
    for (;;) yield();
  };
  EXPECT_PRED2(contains, thrown_by([&] { testing::simulate({.step_limit = 1'000}, spinning); }),
               "step limit");
  const auto unkillable = [] { shield(wait_for_ever); };
  EXPECT_PRED2(contains, thrown_by([&] { testing::simulate({}, unkillable); }), "abandoned");
  EXPECT_EQ(run([] { return 1; }), 1);
}

void lose_an_update() {
  int total = 0;
  const Promise<> ready;
  ready.set_value();
  const auto add = [&] {
    const int seen = total;
    ready.future().get();
    total = seen + 1;
  };
  const Task other = spawn(add);
  add();
  other.get();
  if (total != 2) fail_with("lost an update");
}

TEST(Simulator, ExploringFindsARareInterleavingAndItsSeedReplaysIt) {
  in_order(lose_an_update);
  const std::string report = thrown_by([] { testing::explore({.seeds = 1'000}, lose_an_update); });
  ASSERT_PRED2(contains, report, "failed: lost an update");

  // NOLINTBEGIN(concurrency-mt-unsafe): there is one thread
  setenv("WEFT_SEED", report.substr(5, report.find(' ', 5) - 5).c_str(), 1);
  EXPECT_EQ(thrown_by([] { testing::explore({.seeds = 1}, lose_an_update); }), report);
  setenv("WEFT_SEED", "soon", 1);
  EXPECT_PRED2(contains, thrown_by([] { testing::explore({}, [] {}); }), "WEFT_SEED is \"soon\"");
  unsetenv("WEFT_SEED");
  // NOLINTEND(concurrency-mt-unsafe)
}

TEST(Simulator, MisuseIsNamed) {
  EXPECT_PRED2(contains, thrown_by([] { testing::random(2); }), "testing::random needs a simulation");
  EXPECT_PRED2(contains, thrown_by([] { in_order([] { in_order([] {}); }); }), "inside a runtime");
}

}  // namespace
}  // namespace weft::test
