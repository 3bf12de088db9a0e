// Cycles through tasks, jobs, streams and locks, and long waits that are on no cycle.
#include <algorithm>
#include <mutex>

#include <weft/combinators.hpp>
#include <weft/flow.hpp>
#include <weft/log.hpp>
#include <weft/map_concurrent.hpp>
#include <weft/mutex.hpp>
#include <weft/offload.hpp>
#include <weft/parallel.hpp>
#include <weft/runtime.hpp>
#include <weft/shared_mutex.hpp>
#include <weft/task_queue.hpp>

#include "actors.hpp"

namespace weft::test {
namespace {

using Step = std::function<int(int)>;

/// Ways for a handler to have other work call `step` so many times, and to wait for that.
const std::vector<void (*)(int, const Step&)> ways{
    [](int count, const Step& step) { map_concurrent(up_to(count), 4, step); },
    [](int count, const Step& step) { flow::range(0, count).map_concurrent(step, 4).count(); },
    [](int count, const Step& step) { flow::range(0, count).map_parallel(step, 4).count(); },
    [](int count, const Step& step) { flow::range(0, count).map(step).hop().count(); },
    [](int count, const Step& step) { blocking([&] { std::ranges::for_each(up_to(count), step); }); },
    [](int count, const Step& step) { parallel_for(0, count, step); },
    [](int count, const Step& step) {
      spawn_on(1, [&] { std::ranges::for_each(up_to(count), step); }).get();
    }};

void send_and_ask_each_way(int count, bool virtual_time) {
  for (const auto way : ways) {
    Numbers seen;
    const auto a = doer({.name = "a", .capacity = 2}, &seen);
    const TimePoint start = now();
    a.ask(Do([&] { way(count, [&](int number) { return a.send(number), 0; }); }));
    a.ask(Do([] {}));
    EXPECT_EQ(seen.size(), count);
    // Only the first overdraft has to be looked for.
    EXPECT_TRUE(!virtual_time || now() - start < 1s);
    EXPECT_PRED2(contains, thrown_by([&] { a.ask(Do([&] { way(1, [&](int) { return a.ask(0); }); })); }),
                 "asks actor a, which waits for");
    a.ask(Do([] {}));  // The ask that threw is still handled, and writes to `seen`.
  }
}

TEST(WaitGraph, SeesTasksJobsAndStagesThatSendToOrAskTheirOwnActor) {
  for_seeds({.seeds = 10}, [] { send_and_ask_each_way(100, true); });
  run({.loops = 2}, [] { send_and_ask_each_way(1000, false); });
}

TEST(WaitGraph, KeepsTheRuntimeAliveUntilItHasLooked) {
  Numbers seen;
  in_order([&] {
    const auto a = doer({.capacity = 1}, &seen);
    a.send(Do([a] { map_concurrent(up_to(10), 2, [&](int number) { a.send(number); }); }));
  });
  EXPECT_EQ(seen, up_to(10));
}

TEST(WaitGraph, SeesACycleThroughARegistrysConstructor) {
  struct Room {
    explicit Room(const ActorRef<Doer>& manager) { sleep_for(20ms), manager.ask(1); }
  };
  for_seeds({.seeds = 10}, [] {
    const Registry<int, Room> rooms;
    const auto manager = doer({.name = "manager"});
    const auto open = [&] { rooms.get_or_spawn(1, ActorOptions{.name = "room"}, manager); };
    const auto first = spawn({.name = "first"}, open);
    settle();
    EXPECT_THROW(manager.ask(Do(open)), Deadlock);
    EXPECT_EQ(thrown_by([&] { first.get(); }),
              "deadlock: actor room asks actor manager, which waits for a Once run by task first, which "
              "waits for actor room");
  });
}

struct Status {
  [[maybe_unused]] static constexpr bool urgent = true;
};

TEST(WaitGraph, SeesAnUrgentAskOfAFullMailbox) {
  struct Busy {
    static void handle(const Do& work) { work(); }
    static void handle(Status /*status*/) {}
  };
  for (const WhenFull policy : {WhenFull::wait, WhenFull::reject, WhenFull::drop_newest}) {
    for_seeds({.seeds = 10}, [policy] {
      const auto a = spawn_actor<Busy>({.capacity = 2, .when_full = policy});
      const auto b = doer();
      const Do fill_and_ask = [&] {
        while (a.try_send(Do([] {}))) {
        }
        a.ask(Status{});
      };
      EXPECT_THROW(a.ask(Do([&] { b.ask(fill_and_ask); })), Deadlock);
    });
  }
}

/// Takes one lock and, a moment later, the other. Returns what that throws.
std::string lock_both(Mutex& first, Mutex& second, Delay limit) {
  const std::lock_guard held(first);
  sleep_for(1ms);
  return thrown_by([&] { with_timeout(limit, [&] { const std::lock_guard also(second); }); });
}

TEST(WaitGraph, ThrowsToOneOfTwoWhoTakeLocksInOppositeOrders) {
  for_seeds({.seeds = 20}, [] {
    Mutex left;
    Mutex right;
    const auto forever = std::chrono::nanoseconds::max();
    const auto job = spawn([&] { return blocking([&] { return lock_both(left, right, forever); }); });
    const auto task = spawn_on(1, {.name = "t"}, [&] { return lock_both(right, left, forever); });
    const std::string both = job.get() + task.get();
    EXPECT_PRED2(contains, both, "waits for a lock held by task t");
    EXPECT_PRED2(contains, both, "nothing thrown");
  });
}

TEST(WaitGraph, LeavesACycleOfLocksToItsTimeLimit) {
  for_seeds({.seeds = 10}, [] {
    Mutex left;
    Mutex right;
    const auto other = spawn_on(1, [&] { return lock_both(right, left, std::chrono::nanoseconds::max()); });
    EXPECT_EQ(lock_both(left, right, 1min), "timed out");
    EXPECT_EQ(other.get(), "nothing thrown");
  });
}

TEST(WaitGraph, LeavesACycleToTheTimeLimitOfAnAlternative) {
  in_order([] {
    Mutex mutex;
    const std::lock_guard held(mutex);
    const auto lock = [&] { const std::lock_guard also(mutex); };
    EXPECT_THROW(race(spawn(lock), spawn([&] { with_timeout(1min, lock); })), TimedOut);
    EXPECT_THROW(all(spawn(lock), spawn([&] { thrown_by([&] { with_timeout(1min, lock); }); })), Deadlock);
  });
}

TEST(WaitGraph, SeesAReaderQueuedBehindAWriter) {
  in_order([] {
    SharedMutex mutex;
    std::shared_lock reading(mutex);
    const auto writer = spawn([&] { const std::lock_guard writing(mutex); });
    settle();
    EXPECT_PRED2(contains, thrown_by([&] { spawn([&] { const std::shared_lock again(mutex); }).get(); }),
                 "waits for a lock behind");
    reading.unlock();
    writer.get();
  });
}

TEST(WaitGraph, IsNoFalseAlarmWhileAnotherTaskOrStageCanEndTheWait) {
  for_seeds({.seeds = 10}, [] {
    const auto a = doer();
    const auto asking = flow::range(0, 1).map([&](int number) { return a.ask(number); });
    const auto slow = flow::range(7, 8).map([](int number) { return sleep_for(5s), number; });
    a.ask(Do([&] {
      EXPECT_EQ(race(spawn([&] { return a.ask(1); }), spawn([] { return sleep_for(5s), 2; })), 2);
      EXPECT_EQ(flow::merge(asking, slow).take(1).to_vector(), Numbers{7});
    }));
    // Once the other stage has ended, nothing can.
    EXPECT_THROW(a.ask(Do([&] { flow::merge(asking, slow.filter([](int) { return false; })).count(); })),
                 Deadlock);
  });
}

TEST(WaitGraph, SeesACycleThatAForwardClosesLate) {
  struct Front {
    ActorRef<Doer> back;
    void handle(int number, Reply<int> reply) const { sleep_for(5s), back.forward(number, std::move(reply)); }
  };
  for_seeds({.seeds = 10}, [] {
    const auto a = doer();
    const auto front = spawn_actor<Front>(a);
    EXPECT_THROW(a.ask(Do([&] { spawn([&] { front.ask(1); }).get(); })), Deadlock);
  });
}

TEST(WaitGraph, LetsGoOfAJobWhoseOffloadedCallDropsItsQueue) {
  const Reports reports;
  for_seeds({.seeds = 1}, [] {
    auto queue = std::make_unique<TaskQueue>(1);
    EXPECT_EQ(queue->submit([&] { return offload([&] { return queue.reset(), 7; }); }).get(), 7);
  });
  ASSERT_EQ(reports.lines().size(), 2);
  EXPECT_PRED2(contains, reports.lines().back(), "it was dropped by job, for which its job, task");
}

/// What is logged while `body` runs in virtual time.
Lines logged_by(ext::FunctionRef<void()> body) {
  static Lines lines;
  const LogHandler usual =
      set_log_handler([](const LogRecord& record) { lines.emplace_back(record.message); });
  in_order(body);
  set_log_handler(usual);
  return std::exchange(lines, {});
}

TEST(LongWait, ThatHoldsUpSendersIsLoggedOnceWithItsChain) {
  const Lines lines = logged_by([] {
    const auto a = doer({.name = "a", .capacity = 1});
    const auto b = doer({.name = "b"});
    a.send(Do([&] { b.ask(Do([] { spawn({.name = "t"}, [] { sleep_for(2min); }).get(); })); }));
    const auto job = spawn([&] { blocking([&] { sleep_for(30s), a.send(0); }); });
    map_concurrent(up_to(3), 3, [&](int number) { a.send(number); });
    job.get();
  });
  EXPECT_EQ(lines, Lines{"actor a holds up its senders with a wait that has lasted 10 s: it asks actor b, "
                         "which waits for task t, which waits for the end of a sleep"});
}

TEST(LongWait, IsNotLoggedOfAnActorThatIsSlowOrHoldsUpNobody) {
  const Lines lines = logged_by([] {
    const auto a = doer({.capacity = 1});
    a.ask(Do([] { sleep_for(1min); }));
    map_concurrent(up_to(60), 60, [&](int) { a.send(Do([] { sleep_for(1s); })); });
  });
  EXPECT_EQ(lines, Lines{});
}

TEST(LongWait, LeavesNoTimerRunning) {
  const LogHandler usual = set_log_handler([](const LogRecord&) {});
  const std::string report = thrown_by([] {
    testing::simulate({}, [] {
      const auto a = doer({.capacity = 1});
      for (;;) a.send(Do(wait_for_ever));
    });
  });
  set_log_handler(usual);
  EXPECT_PRED2(contains, report, "everything is waiting");
}

TEST(WaitGraph, ARaceOfAnAskAndASendToTheRacersActorIsWonByAnOverdraft) {
  for (const bool send_first : {false, true}) {
    in_order([&] {
      const auto a = doer({.capacity = 1});
      const Do ask = [&] { a.ask(1); };
      const Do send = [&] { a.send(1); };
      EXPECT_NO_THROW(a.ask(Do([&] {
        while (a.try_send(0)) {
        }
        auto first = spawn(send_first ? send : ask);
        race(std::move(first), spawn(send_first ? ask : send));
      })));
    });
  }
}

TEST(WaitGraph, AJobIsJoinedAndNotLetGoIfOneOfItsWaitsCanThrow) {
  in_order([] {
    const auto a = doer();
    a.ask(Do([&] {
      std::string outcome;
      {
        TaskQueue queue(1);
        queue.add([&] {
          const auto cleanup = defer([&] { outcome = thrown_by([&] { a.ask(1); }); });
          wait_for_ever();
        });
        settle();
      }
      EXPECT_TRUE(contains(outcome, "deadlock")) << outcome;
    }));
  });
}

}  // namespace
}  // namespace weft::test
