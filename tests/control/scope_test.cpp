#include <algorithm>
#include <memory>
#include <numeric>
#include <string>
#include <vector>

#include <weft/combinators.hpp>
#include <weft/context.hpp>
#include <weft/generator.hpp>
#include <weft/map_concurrent.hpp>
#include <weft/runtime.hpp>
#include <weft/scope.hpp>
#include <weft/task_queue.hpp>

#include "support/tasks.hpp"

namespace weft::test {
namespace {

TEST(Scope, WaitsForItsTasksAndTheirsThenReturnsTheResult) {
  in_order([] {
    std::string log;
    const int result = scope([&](Scope& tasks) {
      tasks.spawn([&] {
        sleep_for(2ms);
        tasks.spawn([&] { log += "grandchild "; });
        log += "child ";
      });
      const Future<int> seven = tasks.spawn([] { return 7; });
      EXPECT_EQ(tasks.size(), 2U);
      return seven.get();
    });
    EXPECT_EQ(result, 7);
    EXPECT_EQ(log, "child grandchild ");
  });
}

TEST(Scope, FirstFailureCancelsTheRestAndTheBodyButNotTheCaller) {
  in_order([] {
    std::string log;
    const Stopwatch watch;
    const auto body = [&](Scope& tasks) {
      tasks.spawn([&] {
        const auto cleanup = defer([&] {
          sleep_for(5ms);
          log += "sibling ";
        });
        sleep_for(1h);
      });
      tasks.adopt(failure_after(1ms, "first"));
      const auto cleanup = defer([&] { log += "body "; });
      sleep_for(1h);
    };
    EXPECT_EQ(thrown_by([&] { scope(body); }), "first");
    EXPECT_EQ(log, "body sibling ");
    EXPECT_EQ(watch.ms(), 6);
    EXPECT_FALSE(this_task::cancelled());
  });
}

TEST(Scope, LaterFailuresAreReportedOnceAndTheFirstIsNot) {
  const Reports reports;
  in_order([] {
    const auto body = [](Scope& tasks) {
      const Future<int> first = tasks.adopt(failure_after(1ms, "first"));
      tasks.spawn([first] { shield([&] { first.get(); }); });
      tasks.spawn({.name = "slow"}, [] {
        shield([] { sleep_for(2ms); });
        fail_with("second");
      });
      shield([] { sleep_for(3ms); });
      fail_with("third");
    };
    EXPECT_EQ(thrown_by([&] { scope(body); }), "first");
  });
  const auto lines = reports.lines();
  ASSERT_EQ(lines.size(), 2U);
  EXPECT_TRUE(contains(lines[0], "slow") && contains(lines[0], "second")) << lines[0];
  EXPECT_EQ(lines[1], "scope: third");
}

TEST(Scope, ATimeoutCancelsItsTasksWhetherTheBodyOrTheJoinIsWaiting) {
  in_order([] {
    for (const bool body_waits : {true, false}) {
      Future<> child;
      const auto body = [&](Scope& tasks) {
        child = tasks.spawn(wait_for_ever);
        if (body_waits) wait_for_ever();
      };
      EXPECT_THROW(with_timeout(1ms, [&] { scope(body); }), TimedOut);
      EXPECT_EQ(child.state(), FutureState::cancelled);
    }
  });
}

TEST(Scope, CancellingTasksIsNoFailure) {
  in_order([] {
    scope([](Scope& tasks) {
      const Future<> one = tasks.spawn(wait_for_ever);
      const Future<> other = tasks.spawn(wait_for_ever);
      one.cancel();
      tasks.wait_for_room(2);
      EXPECT_FALSE(other.done());
      tasks.cancel_tasks();
      tasks.spawn([] { ADD_FAILURE() << "started in a cancelled scope"; });
      sleep_for(1ms);
      EXPECT_EQ(tasks.size(), 0U);
    });
  });
}

TEST(Scope, MisuseIsNamed) {
  EXPECT_TRUE(contains(thrown_by([] { scope([](Scope&) {}); }), "scope"));
  for_seeds({.seeds = 5}, [] {
    EXPECT_THROW(scope([](Scope& tasks) { tasks.wait_for_room(0); }), std::invalid_argument);
    const auto from_afar = [](Scope& tasks) { tasks.spawn_on(1, [&] { tasks.spawn([] {}); }); };
    EXPECT_EQ(thrown_by([&] { scope(from_afar); }), "this scope is in use on another loop");
  });
}

TEST(Scope, ALongLivedOneForgetsTheTasksThatHaveEnded) {
  run({.loops = 1}, [] {
    scope([](Scope& tasks) {
      expect_flat_memory([&] {
        tasks.spawn([] {});
        tasks.wait_for_room(100);
      });
    });
  });
}

TEST(Scope, NoTaskOutlivesItAndNoFailureIsLostWhateverRaces) {
  for_seeds({.seeds = sanitized ? 30 : 300, .loops = 3}, [] {
    const Reports reports;
    std::atomic<int> alive = 0;
    std::size_t thrown = 0;
    std::size_t caught = 0;
    const auto body = [&](Scope& tasks) {
      for (int i = 0; i < 5; ++i) {
        tasks.spawn_on(some_loop(), [&, token = Token(alive)] {
          dawdle();
          if (testing::random(4) != 0) return;
          ++thrown;
          fail_with("failed");
        });
        dawdle();
      }
    };
    try {
      with_timeout(std::chrono::milliseconds(testing::random(8)), [&] { scope(body); });
    } catch (const TimedOut&) {
      EXPECT_EQ(thrown, 0U);
    } catch (const std::runtime_error&) {
      ++caught;
    }
    EXPECT_EQ(alive, 0);
    sleep_for(1ms);
    EXPECT_EQ(caught + reports.lines().size(), thrown);
  });
}

TEST(Scope, GathersTasksFromRealThreads) {
  run({.loops = 2}, [] {
    std::vector<int> squares(sanitized ? 1'000 : 20'000);
    scope([&](Scope& tasks) {
      for (int& square : squares) tasks.spawn_anywhere([&square] { square = 1; });
    });
    EXPECT_EQ(std::accumulate(squares.begin(), squares.end(), std::size_t{0}), squares.size());
  });
}

TEST(TaskQueue, RunsJobsInOrderWithinItsLimitUntilDrained) {
  in_order([] {
    TaskQueue queue(2);
    std::string log;
    const Stopwatch watch;
    for (const char name : {'a', 'b', 'c'}) {
      queue.add([&, name] {
        log += name;
        sleep_for(10ms);
        if (name == 'a') queue.add([&] { log += 'd'; });
      });
    }
    EXPECT_EQ(queue.running(), 2U);
    EXPECT_EQ(queue.queued(), 1U);
    queue.join();
    EXPECT_EQ(log, "abcd");
    EXPECT_EQ(watch.ms(), 20);
    EXPECT_EQ(queue.submit([] { return 5; }).get(), 5);
  });
}

TEST(TaskQueue, AnAddedJobFailsTheQueueAndASubmittedOneDoesNot) {
  in_order([] {
    TaskQueue queue(1);
    EXPECT_EQ(thrown_by([&] { queue.submit([] { fail_with("alone"); }).get(); }), "alone");
    queue.add([] { fail_with("all"); });
    const Future<> next = queue.submit([] { ADD_FAILURE() << "started in a failed queue"; });
    EXPECT_EQ(thrown_by([&] { queue.join(); }), "all");
    EXPECT_EQ(next.state(), FutureState::cancelled);
    EXPECT_EQ(thrown_by([&] { queue.add([] {}); }), "all");
  });
}

TEST(TaskQueue, DroppingItEndsItsJobsAndReportsAnUnseenFailure) {
  const Reports reports;
  in_order([] {
    std::atomic<int> alive = 0;
    {
      TaskQueue dropped(1);
      TaskQueue failed(1);
      for (int i = 0; i < 3; ++i) dropped.add([token = Token(alive)] { wait_for_ever(); });
      failed.add([] { fail_with("unseen"); });
      EXPECT_THROW(with_timeout(1ms, [&] { dropped.join(); }), TimedOut);
      EXPECT_EQ(alive, 3);
    }
    EXPECT_EQ(alive, 0);
  });
  EXPECT_EQ(reports.lines(), std::vector<std::string>{"TaskQueue: unseen"});
}

TEST(TaskQueue, JobsThatFillItAndWaitForQueuedOnesGetDeadlock) {
  testing::explore({.seeds = 20}, [] {
    TaskQueue queue(2);
    std::vector<std::string> errors;
    queue.add([&] { errors.push_back(thrown_by([&] { queue.submit([] {}).get(); })); });
    queue.add([&] {
      const Future<> queued = queue.submit([] {});
      errors.push_back(thrown_by([&] { spawn_on(some_loop(), [&] { all(queued, queued); }).get(); }));
    });
    queue.join();
    EXPECT_EQ(
        std::ranges::count_if(errors, [](const auto& text) { return contains(text, "is kept full by"); }), 1);
  });
}

TEST(TaskQueue, AJobMayWaitForAQueuedOneWhileAnotherCanStillEnd) {
  testing::explore({.seeds = 20}, [] {
    TaskQueue queue(2);
    queue.add([] { sleep_for(1min); });
    EXPECT_EQ(queue.submit([&] { return queue.submit([] { return 7; }).get(); }).get(), 7);
  });
}

TEST(TaskQueue, ADeadlockThatArisesLateIsFoundOnRealLoops) {
  run([] {
    TaskQueue queue(1);
    Future<> second;
    queue.add([&] {
      sleep_for(200ms);
      second.get();
    });
    second = queue.submit([] {});
    EXPECT_THROW(queue.join(), Deadlock);
  });
}

TEST(TaskQueue, AJobRunsInTheContextThatAddedIt) {
  static const ContextKey<int> key;
  in_order([] {
    TaskQueue queue(1);
    for (int i = 0; i < 3; ++i) key.with(i, [&] { queue.add([i] { EXPECT_EQ(*key.get(), i); }); });
    queue.join();
  });
}

TEST(TaskQueue, MisuseIsNamed) {
  EXPECT_THROW(TaskQueue(0), std::invalid_argument);
  in_order([] {
    TaskQueue queue(1);
    queue.add([&] { queue.join(); });
    EXPECT_EQ(thrown_by([&] { queue.join(); }), "a job cannot join its own TaskQueue");
  });
}

TEST(TaskQueue, AQueuedJobHoldsNoStack) {
  run({.loops = 1}, [] {
    constexpr std::size_t jobs = sanitized ? 2'000 : 200'000;
    const std::size_t before = resident_bytes();
    TaskQueue queue(4);
    std::size_t done = 0;
    for (std::size_t i = 0; i < jobs; ++i) {
      queue.add([&] {
        yield();
        ++done;
      });
    }
    sleep_for(1ms);
    EXPECT_TRUE(sanitized || resident_bytes() < before + jobs * 1024);
    queue.join();
    EXPECT_EQ(done, jobs);
  });
}

TEST(TaskQueue, KeepsItsLimitAndItsSlotsWhenJobsAreCancelledFromOtherLoops) {
  for_seeds({.seeds = sanitized ? 20 : 200}, [] {
    TaskQueue queue(2);
    std::atomic<int> active = 0;
    std::vector<Task<>> cancellers;
    for (int i = 0; i < 8; ++i) {
      const Future<> job = queue.submit([&] {
        const Token running(active);
        EXPECT_LE(active, 2);
        dawdle();
      });
      cancellers.push_back(spawn_on(some_loop(), [job] {
        dawdle();
        if (testing::random(2) == 0) job.cancel();
      }));
    }
    queue.join();
    EXPECT_EQ(queue.running() + queue.queued(), 0U);
  });
}

TEST(MapConcurrent, KeepsTheOrderAndTheLimit) {
  in_order([] {
    const std::vector<int> delays{30, 10, 10, 20, 5};
    const Stopwatch watch;
    const auto ends = map_concurrent(delays, 2, [&](const int& delay) {
      sleep_for(std::chrono::milliseconds(delay));
      return watch.ms();
    });
    EXPECT_EQ(ends, (std::vector<long>{30, 10, 20, 40, 35}));
    EXPECT_TRUE(map_concurrent(std::vector<int>{}, 1, [](int item) { return item; }).empty());
    EXPECT_THROW(map_concurrent(delays, 0, [](int) {}), std::invalid_argument);
  });
}

TEST(MapConcurrent, ReadsAGeneratorOnlyAsThereIsRoomAndStopsAtAFailure) {
  in_order([] {
    int made = 0;
    Generator<std::unique_ptr<int>> endless([&](auto& yield) {
      for (;;) yield(std::make_unique<int>(++made));
    });
    const auto step = [](std::unique_ptr<int> item) {
      sleep_for(std::chrono::milliseconds(*item));
      if (*item == 2) fail_with("two");
    };
    EXPECT_EQ(thrown_by([&] { map_concurrent(endless, 3, step); }), "two");
    EXPECT_EQ(made, 4);
  });
}

TEST(TaskQueue, AJobThatDropsItsOwnQueueEndsTheOthersAndRunsOn) {
  for_seeds({.seeds = 10}, [] {
    auto queue = std::make_unique<TaskQueue>(2);
    const Future<> running = queue->submit([] { sleep_until(never); });
    const Future<int> dropping = queue->submit([&] {
      sleep_for(1ms);
      queue.reset();
      sleep_for(1ms);
      return 7;
    });
    const Future<> queued = queue->submit([] { ADD_FAILURE(); });
    EXPECT_EQ(dropping.get(), 7);
    EXPECT_EQ(running.state(), FutureState::cancelled);
    EXPECT_EQ(queued.state(), FutureState::cancelled);
  });
}

TEST(TaskQueue, DroppingItInATaskThatAJobWaitsForIsReported) {
  using Drop = const std::function<void()>&;
  static const std::vector<void (*)(Drop)> jobs{
      [](Drop drop) { spawn(drop).get(); }, [](Drop drop) { spawn([&] { spawn_on(0, drop).get(); }).get(); },
      [](Drop drop) { scope([&](Scope& tasks) { tasks.spawn(drop); }); },
      [](Drop drop) {
        shield([&] { spawn([&] { scope([&](Scope& tasks) { tasks.spawn(drop); }); }).get(); });
      },
      [](Drop drop) {
        const Task dropper = spawn(drop);
        const auto slow_cleanup = defer([] { sleep_for(3s); });
        wait_for_ever();
      }};
  for (const auto job : jobs) {
    const Reports reports;
    for_seeds({.seeds = 10}, [job] {
      auto queue = std::make_unique<TaskQueue>(2);
      const std::function<void()> drop = [&] { sleep_for(1ms), queue.reset(); };
      const Future<> other = queue->submit(wait_for_ever);
      queue->submit([&] { job(drop); }).wait();
      EXPECT_EQ(other.state(), FutureState::cancelled);
    });
    ASSERT_EQ(reports.lines().size(), 10);
    EXPECT_PRED2(contains, reports.lines().front(), "TaskQueue: it was dropped by task");
  }
}

TEST(TaskQueue, AJobWhoseWaitForTheDropperEndsByItselfIsJoined) {
  for_seeds({.seeds = 20}, [] {
    auto queue = std::make_unique<TaskQueue>(1);
    Future<> job;
    const Task dropper = spawn([&] {
      sleep_for(1ms);
      queue.reset();
      EXPECT_TRUE(job.done());
    });
    job = queue->submit([&] {
      const auto cleanup = defer([&] { EXPECT_THROW(with_timeout(1s, [&] { dropper.wait(); }), TimedOut); });
      dropper.wait();
    });
    dropper.get();
  });
}

TEST(TaskQueue, DroppingItOnAnotherLoopIsReportedAndEndsItsJobs) {
  const Reports reports;
  run({.loops = 2}, [] {
    auto queue = std::make_unique<TaskQueue>(1);
    const Future<> job = queue->submit([&] { spawn_on(1, [&] { queue.reset(); }).get(); });
    const Future<> queued = queue->submit([] { ADD_FAILURE(); });
    job.wait();
    EXPECT_EQ(queued.state(), FutureState::cancelled);
  });
  ASSERT_EQ(reports.lines().size(), 2);
  EXPECT_PRED2(contains, reports.lines().front(), "dropped on another thread");
}

TEST(TaskQueue, AJoinEndsWhenTheLastJobDropsTheQueue) {
  in_order([] {
    auto queue = std::make_unique<TaskQueue>(1);
    const Future<> job = queue->submit([&] { sleep_for(1ms), queue.reset(); });
    queue->join();
    job.get();
    EXPECT_EQ(queue, nullptr);
  });
}

}  // namespace
}  // namespace weft::test
