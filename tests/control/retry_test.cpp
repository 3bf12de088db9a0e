// Retries, their budget, and the circuit breaker.
#include <atomic>
#include <memory>

#include <weft/circuit_breaker.hpp>
#include <weft/retry.hpp>
#include <weft/runtime.hpp>

#include "support/harness.hpp"

namespace weft::test {
namespace {

using State = CircuitBreaker::State;

void down() { throw std::runtime_error("down"); }
void up() {}
void hang() { sleep_for(1h); }

/// When each attempt began, in milliseconds.
std::vector<long> attempts_of(const RetryPolicy& policy, void (*call)() = down) {
  const TimePoint start = now();
  std::vector<long> times;
  EXPECT_THROW(retry(policy,
                     [&] {
                       times.push_back((now() - start) / 1ms);
                       call();
                     }),
               std::exception);
  return times;
}

TEST(Retry, DoublesItsPauseUpToTheLongest) {
  in_order([] {
    EXPECT_EQ(attempts_of({.attempts = 5, .max_backoff = 300ms, .jitter = false}),
              (std::vector<long>{0, 100, 300, 600, 900}));
    EXPECT_EQ(attempts_of({.attempts = 200, .max_backoff = 1s}).size(), 200);
    EXPECT_THROW(retry({.attempts = 0}, up), std::invalid_argument);
  });
}

TEST(Retry, JittersAlikeInEachSimulation) {
  std::vector<long> first;
  std::vector<long> second;
  const RetryPolicy policy{.attempts = 20, .backoff = 1s, .max_backoff = 1s};
  in_order([&] { first = attempts_of(policy); });
  in_order([&] { second = attempts_of(policy); });
  EXPECT_EQ(first, second);
  EXPECT_GT(first.back(), 19 * 750);
  EXPECT_LT(first.back(), 19 * 950);
}

TEST(Retry, ReturnsTheFirstGoodResultOrTheLastBadOne) {
  in_order([] {
    int calls = 0;
    const auto count = [&] { return std::make_unique<int>(++calls); };
    EXPECT_EQ(*retry({}, count, [](const auto& result) { return *result < 2; }), 2);
    EXPECT_EQ(*retry({}, count, [](const auto&) { return true; }), 5);
  });
}

TEST(Retry, LeavesAloneWhatIsNotWorthIt) {
  in_order([] {
    EXPECT_EQ(attempts_of({}, [] { throw std::invalid_argument("a bug"); }).size(), 1);
    EXPECT_EQ(attempts_of({}, [] { throw CircuitOpen(); }).size(), 1);
    EXPECT_EQ(attempts_of({.retry_if = [](const std::exception&) { return false; }}).size(), 1);
  });
}

TEST(Retry, RespectsTimeLimitsAndCancellation) {
  in_order([] {
    EXPECT_EQ(attempts_of({.jitter = false, .attempt_timeout = 1s}, hang),
              (std::vector<long>{0, 1100, 2300}));
    const TimePoint start = now();
    EXPECT_EQ(thrown_by([] { with_timeout(250ms, [] { retry({.attempts = 9, .jitter = false}, down); }); }),
              "down");
    EXPECT_EQ((now() - start) / 1ms, 100);
    int calls = 0;
    {
      const Task<> task = spawn([&] { retry({}, [&] { ++calls, down(); }); });
      sleep_for(10ms);
    }
    EXPECT_THROW(with_timeout(1s, [&] { retry({}, [&] { ++calls, hang(); }); }), TimedOut);
    EXPECT_EQ(calls, 2);
  });
}

TEST(RetryBudget, BoundsTheRetriesOfAllLoopsTogether) {
  std::atomic<int> calls = 0;
  const RetryPolicy policy{.backoff = 0s, .budget = RetryBudget({.ratio = 0.1, .per_second = 0})};
  run({.loops = 4}, [&] {
    std::vector<Task<>> tasks;
    tasks.reserve(8);
    for (std::size_t loop = 0; loop < this_loop::count(); ++loop) {
      tasks.push_back(spawn_on(loop, [&] {
        for (int i = 0; i < 250; ++i) retry(policy, [&] { return ++calls; }, [](int) { return true; });
      }));
    }
    for (Task<>& task : tasks) task.get();
  });
  EXPECT_GE(calls, 1100);
  EXPECT_LE(calls, 1110);
}

TEST(RetryBudget, RefillsWithTimeUpToItsBurst) {
  in_order([] {
    const RetryPolicy policy{.attempts = 99, .backoff = 0s, .budget = RetryBudget({.ratio = 0, .burst = 4})};
    EXPECT_EQ(attempts_of(policy).size(), 5);
    EXPECT_EQ(attempts_of(policy).size(), 1);
    sleep_for(2s);
    EXPECT_EQ(attempts_of(policy).size(), 3);
    sleep_for(1h);
    EXPECT_EQ(attempts_of(policy).size(), 5);
    EXPECT_THROW(RetryBudget({.ratio = -1}), std::invalid_argument);
  });
}

TEST(CircuitBreaker, OpensAfterFailuresInARowAndClosesAfterAGoodProbe) {
  in_order([] {
    const CircuitBreaker breaker({.failures = 2});
    const auto outcome = [&](void (*call)()) { return thrown_by([&] { breaker.call(call); }); };
    for (const auto call : {down, up, down}) outcome(call);
    EXPECT_EQ(breaker.state(), State::closed);
    EXPECT_EQ(breaker.call([] { return 503; }, [](int status) { return status >= 500; }), 503);
    EXPECT_EQ(breaker.state(), State::open);
    EXPECT_THROW(breaker.call(up), CircuitOpen);
    sleep_for(5s);
    EXPECT_EQ(breaker.state(), State::half_open);
    EXPECT_EQ(outcome(down), "down");
    EXPECT_THROW(breaker.call(up), CircuitOpen);
    sleep_for(5s);
    breaker.call(up);
    EXPECT_EQ(breaker.state(), State::closed);
    EXPECT_THROW(CircuitBreaker({.failures = 0}), std::invalid_argument);
  });
}

TEST(CircuitBreaker, CountsADeadlineButNoOtherCancellation) {
  in_order([] {
    const CircuitBreaker breaker({.failures = 1, .counts_if = may_be_transient});
    const auto abandon = [&] {
      const Task<> task = spawn([&] { breaker.call(hang); });
      sleep_for(1s);
    };
    abandon();
    EXPECT_THROW(breaker.call([] { throw std::invalid_argument("the caller's fault"); }),
                 std::invalid_argument);
    EXPECT_EQ(breaker.state(), State::closed);
    EXPECT_THROW(retry({.attempt_timeout = 1s}, [&] { breaker.call(hang); }), CircuitOpen);
    sleep_for(5s);
    abandon();
    EXPECT_NO_THROW(breaker.call(up));
  });
}

TEST(CircuitBreaker, IgnoresALateSuccessAndOutlastsAProbeThatHangs) {
  in_order([] {
    const CircuitBreaker breaker({.failures = 1});
    Task<> slow = spawn([&] { breaker.call([] { sleep_for(2s); }); });
    sleep_for(1s);
    EXPECT_THROW(breaker.call(down), std::runtime_error);
    slow.get();
    EXPECT_EQ(breaker.state(), State::open);
    sleep_for(4s);
    const Task<> probe = spawn([&] { breaker.call(hang); });
    sleep_for(1s);
    EXPECT_THROW(breaker.call(up), CircuitOpen);
    sleep_for(5s);
    EXPECT_NO_THROW(breaker.call(up));
  });
}

TEST(CircuitBreaker, LetsOneProbeThroughFromAllLoops) {
  for_seeds({}, [] {
    const CircuitBreaker breaker({.failures = 1});
    EXPECT_THROW(breaker.call(down), std::runtime_error);
    sleep_for(5s);
    std::atomic<int> probes = 0;
    std::vector<Task<>> tasks;
    tasks.reserve(8);
    for (std::size_t i = 0; i < 8; ++i) {
      tasks.push_back(spawn_on(i % this_loop::count(),
                               [&] { thrown_by([&] { breaker.call([&] { ++probes, sleep_for(1s); }); }); }));
    }
    for (Task<>& task : tasks) task.get();
    EXPECT_EQ(probes, 1);
    EXPECT_EQ(breaker.state(), State::closed);
  });
}

}  // namespace
}  // namespace weft::test
