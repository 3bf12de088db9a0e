#include <algorithm>
#include <memory>
#include <ranges>
#include <span>
#include <string>
#include <thread>
#include <vector>

#include <weft/combinators.hpp>
#include <weft/runtime.hpp>

#include "support/tasks.hpp"

namespace weft::test {
namespace {

using namespace std::string_literals;

/// One task for each delay, which returns that delay.
std::vector<Task<int>> sleepers(std::initializer_list<int> delays) {
  std::vector<Task<int>> tasks;
  for (const int delay : delays) tasks.push_back(value_after(std::chrono::milliseconds(delay), delay));
  return tasks;
}

Task<int> slow_to_cancel() {
  return spawn([] {
    const auto cleanup = defer([] { sleep_for(10ms); });
    sleep_for(1h);
    return 0;
  });
}

TEST(All, GivesTheValuesInOrder) {
  in_order([] {
    const Stopwatch watch;
    EXPECT_EQ(all(sleepers({3, 1, 2})), (std::vector<int>{3, 1, 2}));
    EXPECT_EQ(watch.ms(), 3);
    EXPECT_TRUE(all(sleepers({})).empty());

    const auto start = [](int n) { return value_after(1ms, n); };
    EXPECT_EQ(all(std::views::iota(0, 3) | std::views::transform(start)), (std::vector<int>{0, 1, 2}));

    const Future<std::string> shared = value_after(2ms, "kept"s).detach();
    const auto [text, nothing, owned] = all(shared, spawn([] {}), value_after(1ms, std::make_unique<int>(4)));
    EXPECT_EQ(text, "kept");
    EXPECT_EQ(*owned, 4);
    EXPECT_EQ(shared.get(), "kept");
  });
}

TEST(All, FailsFastAndCancelsTheTasksThatItOwnsTogether) {
  in_order([] {
    const Stopwatch watch;
    const Task<int> borrowed = value_after(1h, 1);
    EXPECT_EQ(
        thrown_by([&] { all(slow_to_cancel(), borrowed, slow_to_cancel(), failure_after(1ms, "bad")); }),
        "bad");
    EXPECT_EQ(watch.ms(), 11);
    EXPECT_FALSE(borrowed.done());
    borrowed.cancel();
    EXPECT_THROW(all(borrowed, value_after(1h, 2)), FutureCancelled);
  });
}

TEST(All, ASecondFailureIsReported) {
  const Reports reports;
  in_order([] {
    const Task<int> first = failure_after(1ms, "one");
    EXPECT_EQ(thrown_by([&] { all(first, failure_after(1ms, "two")); }), "one");
  });
  ASSERT_EQ(reports.lines().size(), 1U);
  EXPECT_TRUE(contains(reports.lines()[0], "two"));
}

TEST(AllSettled, GivesEveryOutcome) {
  in_order([] {
    std::vector<Task<int>> tasks = sleepers({2, 9});
    tasks.push_back(failure_after(1ms, "bad"));
    tasks[1].cancel();
    const auto outcomes = all_settled(std::move(tasks));
    EXPECT_EQ(outcomes[0].value(), 2);
    EXPECT_THROW(outcomes[1].value(), FutureCancelled);
    EXPECT_EQ(describe(outcomes[2].error()), "bad");

    const auto [fine, failed] = all_settled(spawn([] {}), failure_after<std::string>(1ms, "bad"));
    EXPECT_TRUE(fine.has_value());
    EXPECT_FALSE(failed.has_value());
  });
}

TEST(Any, PassesOverFailuresUnlessThereIsNothingElse) {
  in_order([] {
    EXPECT_EQ(any(failure_after(1ms, "bad"), value_after(2ms, 2), value_after(1h, 3)), 2);
    EXPECT_EQ(any(sleepers({5, 4})), 4);
    EXPECT_THROW(any(sleepers({})), AllFailed);
    try {
      any(failure_after(2ms, "left"), failure_after<void>(1ms, "right"));
      ADD_FAILURE() << "nothing thrown";
    } catch (const AllFailed& failed) {
      EXPECT_STREQ(failed.what(), "all 2 futures failed; the first: left");
      EXPECT_EQ(describe(failed.errors.at(1)), "right");
    }
  });
}

TEST(Race, GivesTheFirstToSettle) {
  in_order([] {
    EXPECT_EQ(race(sleepers({5, 3, 4})), 3);
    EXPECT_EQ(thrown_by([] { race(value_after(2ms, 1), failure_after(1ms, "bad")); }), "bad");
    EXPECT_EQ(std::get<2>(race(value_after(2ms, 1), spawn(wait_for_ever), value_after(1ms, 3))), 3);
    EXPECT_THROW(race(sleepers({})), std::invalid_argument);
    EXPECT_THROW(race(Future<int>()), std::logic_error);
  });
}

TEST(Race, LeavesBorrowedTasksAloneAlsoWhenCancelled) {
  in_order([] {
    std::vector<Task<int>> tasks = sleepers({9, 5});
    const Future<int> given_up = value_after(7ms, 7).detach();
    EXPECT_THROW(with_timeout(1ms, [&] { race(std::span(tasks)); }), TimedOut);
    EXPECT_EQ(first_settled(tasks), 1U);
    EXPECT_EQ(race(given_up.future(), tasks[1]), 5);
    EXPECT_EQ(all(tasks), (std::vector<int>{9, 5}));
    EXPECT_EQ(race(tasks), 9);
    EXPECT_EQ(given_up.get(), 7);
  });
}

TEST(Race, LeavesNothingBehindInAFutureThatNeverSettles) {
  run({.loops = 1}, [] {
    const Promise<int> unkept;
    const Future<int> ready = spawn([] { return 1; }).detach();
    expect_flat_memory([&] { race(unkept.future(), ready); });
    expect_flat_memory([&] { race(unkept.future(), spawn([] { return 1; })); });
    unkept.future().cancel();
  });
}

TEST(Combinators, EndOnceWhenResultsRaceATimeoutAcrossLoops) {
  for_seeds({.seeds = sanitized ? 30 : 300, .loops = 3}, [] {
    std::atomic<int> alive = 0;
    std::vector<Task<Token>> tasks;
    tasks.reserve(4);
    for (int i = 0; i < 4; ++i) {
      tasks.push_back(spawn_on(some_loop(), [&] {
        Token token(alive);
        dawdle();
        return token;
      }));
    }
    try {
      with_timeout(std::chrono::milliseconds(testing::random(3)), [&] {
        if (testing::seed() % 2 == 0) {
          EXPECT_TRUE(race(std::move(tasks)).held());
        } else {
          EXPECT_EQ(std::ranges::count_if(all(std::move(tasks)), &Token::held), 4);
        }
      });
    } catch (const TimedOut&) {
      EXPECT_FALSE(this_task::cancelled());
    }
    EXPECT_EQ(alive, 0);
  });
}

TEST(Combinators, WorkBetweenPlainThreads) {
  for (int round = 0; round < 300; ++round) {
    const Promise<std::string> left;
    const Promise<std::string> right;
    const std::jthread one([&] { left.set_value("left"); });
    const std::jthread other([&] { right.set_value("right"); });
    const std::string first = race(left.future(), right.future());
    EXPECT_TRUE(first == "left" || first == "right");
    EXPECT_EQ(all(left.future(), right.future()), std::tuple("left"s, "right"s));
  }
}

TEST(Then, ChainsValuesAndSkipsToTheRecovery) {
  in_order([] {
    const Promise<int> source;
    std::string log;
    const auto slowly_doubled = [](int n) {
      sleep_for(1ms);
      return 2 * n;
    };
    const Future<std::string> end = source.future()
                                        .then(slowly_doubled)
                                        .recover([](const std::exception&) { return -1; })
                                        .then([](int n) { throw std::range_error(std::to_string(n)); })
                                        .then([] { return "skipped"s; })
                                        .recover<TimedOut>([](const TimedOut&) { return "wrong type"; })
                                        .finally([&] { log += "finally"; })
                                        .recover([](const std::exception& error) { return error.what(); });
    source.set_value(21);
    EXPECT_FALSE(end.done());
    EXPECT_EQ(end.get(), "42");
    EXPECT_EQ(log, "finally");
  });
}

TEST(Then, CancellationFlowsDownAChainOfFuturesAndNotUp) {
  in_order([] {
    const Promise<> source;
    int cleanups = 0;
    const auto not_called = [] { ADD_FAILURE() << "called"; };
    const Future<> follower = source.future().then(not_called).finally([&] { ++cleanups; });
    EXPECT_TRUE(source.future().then(not_called).cancel());
    EXPECT_TRUE(source.future().finally([&] { ++cleanups; }).cancel());
    sleep_for(1ms);
    EXPECT_EQ(cleanups, 0);
    EXPECT_TRUE(source.future().cancel());
    follower.wait();
    EXPECT_EQ(follower.state(), FutureState::cancelled);
    EXPECT_EQ(cleanups, 2);
  });
}

TEST(Then, ACancelledStepIsFreedWhileItsSourceIsPending) {
  for_seeds({.seeds = 20}, [] {
    const Promise<> source;
    std::atomic<int> alive = 0;
    const Future<> next = source.future().then([token = Token(alive)] { ADD_FAILURE(); });
    const Future<> after = next.then([token = Token(alive)] { ADD_FAILURE(); });
    const Future<> other = source.future().recover([token = Token(alive)](const auto&) { ADD_FAILURE(); });
    spawn_on(some_loop(), [&] { EXPECT_TRUE(next.cancel() && other.cancel()); }).get();
    sleep_for(1ms);
    EXPECT_EQ(alive, 0);
    EXPECT_EQ(after.state(), FutureState::cancelled);
    EXPECT_FALSE(source.future().done());
  });
}

TEST(Then, AStepThatRacesCancellationRunsWholeOrNotAtAll) {
  const auto race_once = [] {
    const Promise<> source;
    bool ran = false;
    const Future<> next = source.future().then([&] {
      yield();
      ran = true;
    });
    const Task cancelled = spawn_on(1, [next] { return next.cancel(); });
    yield();
    source.set_value();
    next.wait();
    EXPECT_NE(cancelled.get(), ran);
  };
  for_seeds({.seeds = 100}, race_once);
  run({.loops = 2}, [&] {
    for (int round = 0; round < 500; ++round) race_once();
  });
}

TEST(Then, AChainOfTasksOwnsItsSource) {
  in_order([] {
    EXPECT_EQ(value_after(1ms, std::make_unique<int>(3)).then([](auto n) { return *n + 1; }).get(), 4);
    EXPECT_EQ(failure_after(1ms, "bad").recover([](const auto&) { return 5; }).get(), 5);
    for (const bool started : {false, true}) {
      Task<int> source = slow_to_cancel();
      const Future<int> watched = source.future();
      yield();
      FutureState seen = FutureState::pending;
      {
        const Task<int> chain = std::move(source).finally([&] { seen = watched.state(); });
        if (started) yield();
      }
      EXPECT_EQ(seen, FutureState::cancelled);
    }
  });
}

TEST(Then, AChainThatIsLeftPendingIsCancelledAtExit) {
  const Promise<> unkept;
  bool cleaned = false;
  Future<> chain;
  in_order([&] {
    chain = unkept.future().finally([&] {
      sleep_for(1ms);
      cleaned = true;
    });
  });
  EXPECT_EQ(chain.state(), FutureState::cancelled);
  EXPECT_TRUE(cleaned);
  unkept.set_value();
}

}  // namespace
}  // namespace weft::test
