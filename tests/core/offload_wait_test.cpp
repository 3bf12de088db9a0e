// Jobs that wait, and so give up their places in the pool.
#include <weft/event.hpp>
#include <weft/inspect.hpp>
#include <weft/offload.hpp>
#include <weft/parallel.hpp>
#include <weft/runtime.hpp>
#include <weft/scope.hpp>

#include "support/tasks.hpp"

namespace weft::test {
namespace {

void wait_in_job(Event& event) { event.wait(); }

/// Calls `job` through `pool` from that many tasks, and then sets the event in a job that is queued behind
/// them.
void release_from_behind(int count, const auto& pool, const auto& job) {
  Event event;
  scope([&](Scope& tasks) {
    for (int i = 0; i < count; ++i) tasks.spawn([&] { pool([&] { job(event); }); });
    tasks.spawn([&] { pool([&] { event.set(); }); });
  });
  EXPECT_TRUE(event.is_set());
}

const auto on_cpu_pool = [](const auto& job) { offload(job); };
const auto on_blocking_pool = [](const auto& job) { blocking(job); };

TEST(WaitingJob, LetsTheJobThatItWaitsForRun) {
  const auto in_parts = [](Event& event) { parallel_for(0, 4, [&](int) { wait_in_job(event); }); };
  const auto on_both_pools = [&] {
    release_from_behind(12, on_cpu_pool, wait_in_job);
    release_from_behind(6, on_cpu_pool, in_parts);
    release_from_behind(6, on_blocking_pool, wait_in_job);
  };
  for_seeds({.seeds = 30}, on_both_pools);
  run({.loops = 1, .offload_threads = 2, .blocking_threads = 1}, on_both_pools);
}

TEST(WaitingJob, LeavesNoSpareThreadBehindAndNoMoreJobsRunningThanBefore) {
  for_seeds({.seeds = 30}, [] {
    release_from_behind(12, on_cpu_pool, wait_in_job);
    int running = 0;
    const auto compute = [&] {
      EXPECT_LE(++running, 2);
      for (int step = 0; step < 5; ++step) yield();
      --running;
    };
    scope([&](Scope& tasks) {
      for (int i = 0; i < 20; ++i) tasks.spawn_anywhere([&] { offload(compute); });
    });
    sleep_for(2s);
    EXPECT_EQ(stats().offload.threads, 2);
  });
}

TEST(WaitingJob, ManyBriefOnesShareAFewThreads) {
  in_order([] {
    scope([](Scope& tasks) {
      for (int i = 0; i < 500; ++i) tasks.spawn([] { offload([] { sleep_for(200us); }); });
    });
    EXPECT_LE(stats().offload.threads, 5);
  });
}

}  // namespace
}  // namespace weft::test
