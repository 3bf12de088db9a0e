// Cancellation, time limits, shields and cleanup.
#include <mutex>
#include <string>
#include <thread>
#include <utility>

#include <weft/runtime.hpp>
#include <weft/timer.hpp>

#include "support/tasks.hpp"

namespace weft::test {
namespace {

TEST(Cancellation, IsAStateThatCatchingDoesNotEnd) {
  in_order([] {
    const Promise<> ready;
    ready.set_value();
    const Task task = spawn([&] {
      EXPECT_THROW(wait_for_ever(), Cancelled);
      EXPECT_TRUE(this_task::cancelled());
      EXPECT_THROW(yield(), Cancelled);
      EXPECT_THROW(ready.future().get(), Cancelled);
      EXPECT_FALSE(shield([] { return spawn(this_task::cancelled).get(); }));
      return 5;
    });
    yield();
    task.cancel();
    EXPECT_EQ(task.get(), 5);
  });
}

TEST(Cancellation, InTheTurnOfACompletionIsLeftForTheNextWait) {
  in_order([] {
    const Promise<int> promise;
    int got = 0;
    const Task task = spawn([&] {
      got = promise.future().get();
      sleep_for(1ms);
      ADD_FAILURE() << "the cancellation was swallowed";
    });
    yield();
    promise.set_value(3);
    task.cancel();
    EXPECT_THROW(task.get(), FutureCancelled);
    EXPECT_EQ(got, 3);
  });
}

TEST(Timeout, AResultThatIsReadyWins) {
  in_order([] {
    const Promise<int> promise;
    const Task reader = spawn([&] { return with_timeout(5ms, [&] { return promise.future().get(); }); });
    yield();
    set_timeout(5ms, [&] { promise.set_value(1); });
    EXPECT_EQ(reader.get(), 1);
    EXPECT_EQ(with_timeout(0s, [&] { return promise.future().get(); }), 1);
    EXPECT_THROW(with_timeout(0s, wait_for_ever), TimedOut);
    EXPECT_FALSE(this_task::cancelled());
  });
}

TEST(Timeout, TheEarliestLimitAppliesAndIsTheOneThatThrows) {
  const auto which = [](Delay outer, Delay inner) {
    std::string thrower;
    in_order([&] {
      const Stopwatch watch;
      try {
        with_timeout(outer, [&] {
          try {
            with_timeout(inner, [] {
              EXPECT_EQ(this_task::deadline(), now() + 1s);
              wait_for_ever();
            });
          } catch (const TimedOut&) {
            thrower += "inner";
          }
        });
      } catch (const TimedOut&) {
        thrower += "outer";
      }
      EXPECT_EQ(watch.ms(), 1000);
      EXPECT_EQ(this_task::deadline(), never);
    });
    return thrower;
  };
  EXPECT_EQ(which(2s, 1s), "inner");
  EXPECT_EQ(which(1s, 2s), "outer");
  EXPECT_EQ(which(1s, 1s), "outer");
}

TEST(Timeout, DoesNotHideTheCallersCancellation) {
  in_order([] {
    const Task task = spawn([] {
      with_timeout(1s, [] {
        shield([] { sleep_for(2s); });
        yield();
      });
    });
    sleep_for(1500ms);
    task.cancel();
    EXPECT_THROW(task.get(), FutureCancelled);
  });
}

TEST(Timeout, EndsAComputationThatOnlyCallsCheckpoint) {
  const auto compute = [] {
    for (;;) checkpoint();
  };
  run({.loops = 1}, [&] { EXPECT_THROW(with_timeout(2ms, compute), TimedOut); });
  EXPECT_THROW(with_timeout(2ms, compute), TimedOut);
}

TEST(Timeout, WorksOnAPlainThread) {
  const TimePoint start = now();
  EXPECT_THROW(with_timeout(2ms, wait_for_ever), TimedOut);
  EXPECT_GE(now() - start, 2ms);
  with_timeout(1h, [] {
    sleep_for(1ms);
    EXPECT_THROW(with_timeout(1ms, wait_for_ever), TimedOut);
    yield();
  });
}

TEST(Shield, HoldsCancellationBackButKeepsItsOwnLimits) {
  in_order([] {
    const Stopwatch watch;
    const Task task = spawn([] {
      shield([] {
        sleep_for(1s);
        EXPECT_FALSE(this_task::cancelled());
        EXPECT_THROW(with_timeout(1s, wait_for_ever), TimedOut);
      });
      yield();
    });
    yield();
    task.cancel();
    EXPECT_THROW(task.get(), FutureCancelled);
    EXPECT_EQ(watch.ms(), 2000);
  });
}

TEST(Defer, RunsInReverseOrderAndMayWaitDuringUnwinding) {
  in_order([] {
    std::string log;
    const auto later = [&](char letter) {
      return [&log, letter] {
        sleep_for(1ms);
        log += letter;
      };
    };
    const auto body = [&] {
      const auto a = defer(later('a'));
      auto b = defer(later('b'));
      const auto c = defer(later('c'));
      b.dismiss();
      wait_for_ever();
    };
    EXPECT_THROW(with_timeout(1ms, body), TimedOut);
    EXPECT_EQ(log, "ca");
  });
}

TEST(Defer, ReportsAFailureOrAnOverrunAndNeverThrows) {
  const Reports reports;
  in_order([] {
    const Stopwatch watch;
    {
      const auto stuck = defer(wait_for_ever, 3s);
      const auto failing = defer([] { fail_with("oops"); });
    }
    EXPECT_EQ(watch.ms(), 3000);
  });
  EXPECT_EQ(reports.lines(), (std::vector<std::string>{"deferred cleanup in the main task: oops",
                                                       "deferred cleanup in the main task: timed out"}));
}

TEST(NoWait, RefusesEveryWaitEvenOneThatCouldFinishAtOnce) {
  in_order([] {
    const Promise<> ready;
    ready.set_value();
    {
      const NoWait guard;
      EXPECT_PRED2(contains, thrown_by([&] { ready.future().get(); }), "inside NoWait");
      EXPECT_PRED2(contains, thrown_by([] { shield(yield); }), "inside NoWait");
    }
    ready.future().get();
  });
}

TEST(Waiter, AWakeIsNeitherLostNorDoubledWhenItRacesATimeoutAndACancel) {
  for_seeds({.seeds = sanitized ? 40 : 400, .loops = 3}, [] {
    Waiter* waiting = nullptr;  // A simulation switches threads only inside weft's calls.
    bool sent = false;
    bool received = false;
    const Task sleeper = spawn_on(some_loop(), [&] {
      Waiter waiter;
      waiting = &waiter;
      received = waiter.park_until(now() + 1ms, [&] { return std::exchange(waiting, nullptr) != nullptr; });
    });
    const Task waker = spawn_on(some_loop(), [&] {
      dawdle();
      sent = waiting != nullptr;
      if (sent) std::exchange(waiting, nullptr)->wake();
    });
    dawdle();
    sleeper.cancel();
    sleeper.wait();
    waker.get();
    EXPECT_EQ(sent, received);
  });
}

}  // namespace
}  // namespace weft::test
