#include <sched.h>

#include <array>
#include <atomic>
#include <latch>
#include <memory>
#include <numeric>
#include <random>
#include <string>
#include <thread>
#include <vector>

#include <weft/generator.hpp>
#include <weft/parallel.hpp>
#include <weft/runtime.hpp>

#include "support/tasks.hpp"

namespace weft::test {
namespace {

const ContextKey<int> number;

std::vector<int> counted(std::size_t size) {
  std::vector<int> items(size);
  std::iota(items.begin(), items.end(), 0);
  return items;
}

TEST(Parallel, ForVisitsEachIndexOnceOffTheLoopAndInTheCallersContext) {
  run({.loops = 1}, [] {
    const pid_t loop = gettid();
    for (const int size : {0, 1, 2, 1023, 1024, 1025, 5000}) {
      std::vector<int> visits(size);
      number.with(7, [&] {
        parallel_for(-3, size - 3, [&](int i) { visits[i + 3] += gettid() != loop ? *number.get() : 0; });
      });
      EXPECT_EQ(visits, std::vector(size, 7));
      parallel_for(visits, [](int& visit) { ++visit; });
      EXPECT_EQ(visits, std::vector(size, 8));
    }
    parallel_for(5, 2, [](int) { ADD_FAILURE(); });
    EXPECT_THROW(parallel_for(-1, std::size_t{1}, [](std::size_t) {}), std::out_of_range);
  });
}

TEST(Parallel, OneLoopUsesEveryCore) {
  cpu_set_t allowed;
  ASSERT_EQ(sched_getaffinity(0, sizeof allowed, &allowed), 0);
  const std::ptrdiff_t cores = CPU_COUNT(&allowed);
  run({.offload_threads = static_cast<std::size_t>(cores)}, [&] {
    std::latch together(cores);
    std::atomic<std::ptrdiff_t> met = 0;
    parallel_for(0, cores, [&](std::ptrdiff_t) {
      together.arrive_and_wait();
      ++met;
    });
    EXPECT_EQ(met, cores);
  });
}

TEST(Parallel, ASlowItemAmongManyDoesNotHoldUpTheRest) {
  const auto check = [] {
    for (const int slow : {0, 500}) {
      const Promise<> last_ran;
      std::vector<int> visits(1000);
      parallel_for(0, 1000, [&](int i) {
        ++visits[i];
        if (i == slow) last_ran.future().get();
        if (i == 999) last_ran.set_value();
      });
      EXPECT_EQ(visits, std::vector(1000, 1));
    }
  };
  for_seeds({.seeds = 10}, check);
  cpu_set_t allowed;
  ASSERT_EQ(sched_getaffinity(0, sizeof allowed, &allowed), 0);
  if (CPU_COUNT(&allowed) > 1) run({.offload_threads = 2}, check);
}

TEST(Parallel, AFailureReachesASlowItemThatRunsAlone) {
  for_seeds({.seeds = 10}, [] {
    const auto item = [](int i) { i == 0 ? wait_for_ever() : fail_with("oops"); };
    EXPECT_EQ(thrown_by([&] { parallel_for(0, 1000, item); }), "oops");
  });
}

TEST(Parallel, ASumOfDoublesIsTheSameWhereverItIsComputed) {
  run([] {
    for (const std::size_t size : {1, 1000, 1025, 5000, 16'384, 16'385}) {
      const std::vector<double> items = parallel_map(counted(size), [](int n) { return 1.0 / (1 + n); });
      EXPECT_EQ(parallel_reduce(items, 0.1),
                parallel_reduce(items, 0.1, [](double a, double b) { return a + b; }));
    }
    const NoWait forbidden;
    EXPECT_THROW(parallel_reduce(counted(3), 0), std::logic_error);
  });
}

TEST(Parallel, NestsAndRunsOnPlainThreadsFibersAndInSimulations) {
  const auto total = [] {
    std::atomic<int> sum = 0;
    parallel_for(0, 20, [&](int) { sum += parallel_reduce(counted(100), 0); });
    return sum.load();
  };
  EXPECT_EQ(total(), 99'000);
  EXPECT_EQ(run(total), 99'000);
  EXPECT_EQ(run([&] { return blocking(total); }), 99'000);
  EXPECT_EQ(Generator<int>([&](Yield<int>& give) { give(total()); }).next(), 99'000);
  in_order([&] { EXPECT_EQ(total(), 99'000); });
}

TEST(Parallel, MapKeepsTheOrderForEveryKindOfResult) {
  run([] {
    const std::vector<int> items = counted(3000);
    const auto doubled = parallel_map(items, [](int n) { return 2 * n; });
    const auto odd = parallel_map(items, [](int n) { return n % 2 == 1; });
    const auto boxed = parallel_map(items, [](int n) { return std::make_unique<int>(n); });
    ASSERT_EQ(doubled.size() + odd.size() + boxed.size(), 9000);
    for (const int n : items) ASSERT_TRUE(doubled[n] == 2 * n && odd[n] == (n % 2 == 1) && *boxed[n] == n);
  });
}

TEST(Parallel, ReduceUsesTheInitialValueOnceAndKeepsTheOrder) {
  run([] {
    EXPECT_EQ(parallel_reduce(counted(0), 5), 5);
    EXPECT_EQ(parallel_reduce(counted(100'000), 5L), 4'999'950'005L);
    const auto text = [](int n) { return std::to_string(n); };
    std::string expected = ">";
    for (const int n : counted(3000)) expected += text(n);
    EXPECT_EQ(parallel_reduce(counted(3000), std::string(">"), std::plus(), text), expected);
  });
}

TEST(Parallel, SortAgreesWithTheStandardOneAndStaysNearNLogN) {
  run([] {
    std::mt19937 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp)
    constexpr int size = 30'000;
    for (int shape = 0; shape < 6; ++shape) {
      std::vector<int> items = counted(size);
      for (int& n : items) {
        const int drawn = static_cast<int>(random() % size);
        n = std::array{n, -n, 0, drawn, drawn % 3, std::min(n, size - n)}[shape];
      }
      std::vector<int> expected = items;
      std::sort(expected.begin(), expected.end(), std::greater());
      std::atomic<long> comparisons = 0;
      parallel_sort(items, [&](int a, int b) {
        comparisons.fetch_add(1, std::memory_order_relaxed);
        return a > b;
      });
      EXPECT_EQ(items, expected) << shape;
      EXPECT_LT(comparisons, 60L * size) << shape;
    }
  });
}

TEST(Parallel, TheFirstExceptionCancelsTheRest) {
  run([] {
    std::atomic<int> begun = 0;
    const auto item = [&](int) { ++begun == 1 ? fail_with("oops") : wait_for_ever(); };
    EXPECT_EQ(thrown_by([&] { parallel_for(0, 1000, item); }), "oops");
    EXPECT_LT(begun, 1000);
  });
}

TEST(Parallel, TimeLimitsAndShieldsReachEveryThread) {
  const auto hang = [] { with_timeout(5ms, [] { parallel_for(0, 100, [](int) { wait_for_ever(); }); }); };
  EXPECT_THROW(hang(), TimedOut);
  run([&] {
    EXPECT_THROW(hang(), TimedOut);
    EXPECT_THROW(offload(hang), TimedOut);
    const Promise<> started;
    const Task job = spawn([&] {
      return offload([&](const std::stop_token& token) {
        started.set_value();
        while (!token.stop_requested()) std::this_thread::yield();
        EXPECT_THROW(parallel_reduce(counted(100), 0), Cancelled);
        return shield([] { return parallel_reduce(counted(100), 0); });
      });
    });
    started.future().get();
    job.cancel();
    EXPECT_EQ(job.get(), 4950);
  });
}

}  // namespace
}  // namespace weft::test
