#include <memory>
#include <ranges>
#include <string>
#include <thread>
#include <vector>

#include <weft/context.hpp>
#include <weft/generator.hpp>
#include <weft/scope.hpp>

#include "support/tasks.hpp"

namespace weft::test {
namespace {

static_assert(std::ranges::input_range<Generator<int>>);
static_assert(!std::ranges::range<Generator<int, int>>);

void walk(Yield<int>& yield, int low, int high) {
  if (low == high) return;
  const int middle = (low + high) / 2;
  walk(yield, low, middle);
  yield(middle);
  walk(yield, middle + 1, high);
}

Generator<int> count_to(int end) {
  return Generator<int>([end](Yield<int>& yield) { walk(yield, 0, end); });
}

TEST(Generator, YieldsFromAnyDepthWithoutARuntime) {
  Generator<int> numbers = count_to(6);
  EXPECT_EQ(numbers.next(), 0);
  Generator<int> moved = std::move(numbers);
  std::vector<int> rest;
  for (const int number : moved) rest.push_back(number);
  EXPECT_EQ(rest, (std::vector<int>{1, 2, 3, 4, 5}));
  EXPECT_TRUE(moved.done());
  EXPECT_EQ(moved.next(), std::nullopt);
}

TEST(Generator, NestsAndComposesWithViews) {
  Generator<int> doubled([](auto& yield) {
    for (const int number : count_to(5)) yield(2 * number);
  });
  std::vector<int> seen;
  for (const int n : doubled | std::views::filter([](int m) { return m > 3; })) seen.push_back(n);
  EXPECT_EQ(seen, (std::vector<int>{4, 6, 8}));
}

TEST(Generator, TakesValuesAndReturnsOne) {
  Generator<int, std::unique_ptr<int>, std::string> sum([](auto& yield) {
    int total = 0;
    while (const auto more = yield(total)) total += *more;
    return "total " + std::to_string(total);
  });
  EXPECT_TRUE(contains(thrown_by([&] { sum.next(nullptr); }), "start it with next()"));
  EXPECT_EQ(sum.next(), 0);
  EXPECT_TRUE(contains(thrown_by([&] { sum.next(); }), "needs a value"));
  EXPECT_EQ(sum.next(std::make_unique<int>(3)), 3);
  EXPECT_EQ(sum.next(std::make_unique<int>(4)), 7);
  EXPECT_THROW(sum.result(), std::logic_error);
  EXPECT_EQ(sum.next(nullptr), std::nullopt);
  EXPECT_EQ(sum.result(), "total 7");
}

TEST(Generator, ExceptionsCrossInBothDirections) {
  Generator<std::string> echo([](auto& yield) {
    try {
      yield("ready");
    } catch (const std::invalid_argument& error) {
      yield(error.what());
      throw;
    }
  });
  echo.next();
  EXPECT_EQ(echo.raise(std::invalid_argument("in")), "in");
  EXPECT_EQ(std::current_exception(), nullptr);
  try {
    fail_with("the consumer's own");
  } catch (const std::exception&) {
    EXPECT_EQ(thrown_by([&] { echo.next(); }), "in");
  }
  EXPECT_EQ(echo.next(), std::nullopt);
  EXPECT_THROW(echo.result(), std::logic_error);

  Generator<int> unstarted([](auto&) { ADD_FAILURE() << "started by raise"; });
  EXPECT_THROW(unstarted.raise(std::range_error("early")), std::range_error);
  EXPECT_TRUE(unstarted.done());
}

TEST(Generator, WaitsAsAPartOfItsConsumer) {
  in_order([] {
    Generator<long> clock([watch = Stopwatch()](auto& yield) {
      for (;;) {
        sleep_for(10ms);
        yield(watch.ms());
      }
    });
    EXPECT_EQ(clock.next(), 10);
    EXPECT_EQ(spawn([&] { return clock.next(); }).get(), 20);
    EXPECT_THROW(with_timeout(5ms, [&] { clock.next(); }), TimedOut);
    EXPECT_TRUE(contains(thrown_by([&] { clock.next(); }), "cancelled before its end"));
  });
}

TEST(Generator, KeepsItsOwnDeadlineAndContextAcrossAYield) {
  static const ContextKey<std::string> key;
  in_order([] {
    auto generator = key.with("maker", [] {
      return Generator<std::string>([](auto& yield) {
        yield(*key.get());
        key.with("own", [&] {
          with_timeout(5ms, [&] {
            yield("inside");
            yield(*key.get());
            sleep_for(1ms);
          });
        });
      });
    });
    EXPECT_EQ(key.with("consumer", [&] { return generator.next(); }), "maker");
    EXPECT_EQ(generator.next(), "inside");
    EXPECT_EQ(key.get(), nullptr);
    EXPECT_EQ(this_task::deadline(), never);
    sleep_for(10ms);
    EXPECT_EQ(generator.next(), "own");
    EXPECT_THROW(generator.next(), TimedOut);
  });
}

TEST(Generator, DestroyingItUnwindsItAndEndsItsTasks) {
  in_order([] {
    std::string log;
    Future<> child;
    {
      Generator<int> generator([&](auto& yield) {
        const auto cleanup = defer([&] {
          sleep_for(1ms);
          log += "cleanup ";
        });
        scope([&](Scope& tasks) {
          child = tasks.spawn(wait_for_ever);
          EXPECT_THROW(yield(1), Cancelled);
          EXPECT_THROW(sleep_for(1h), Cancelled);
          yield(2);
          log += "went on ";
        });
      });
      generator.next();
    }
    EXPECT_EQ(log, "cleanup ");
    EXPECT_EQ(child.state(), FutureState::cancelled);
    EXPECT_FALSE(this_task::cancelled());
  });
}

TEST(Generator, AnExceptionFromUnwindingIsReported) {
  const Reports reports;
  Generator<int>([](auto& yield) {
    try {
      yield(1);
    } catch (const Cancelled&) {
      fail_with("late");
    }
  }).next();
  EXPECT_EQ(reports.lines(), std::vector<std::string>{"generator: late"});
}

TEST(Generator, MisuseIsNamed) {
  Generator<int> numbers = count_to(3);
  numbers.next();
  std::jthread([&] { EXPECT_TRUE(contains(thrown_by([&] { numbers.next(); }), "another thread")); }).join();
  EXPECT_EQ(numbers.next(), 1);

  in_order([] {
    Generator<int> slow([](auto& yield) {
      EXPECT_TRUE(contains(thrown_by([&] { spawn([&] { yield(0); }).get(); }), "another task"));
      yield(1);
    });
    const Task<> rival = spawn([&] { EXPECT_TRUE(contains(thrown_by([&] { slow.next(); }), "running")); });
    EXPECT_EQ(slow.next(), 1);
    EXPECT_TRUE(rival.done());
  });
}

}  // namespace
}  // namespace weft::test
