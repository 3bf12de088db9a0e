// The operators that run stages side by side.
#include <algorithm>

#include "flows.hpp"

namespace weft::test {
namespace {

using Group = flow::Group<int, int>;

int same(int item) { return item; }
Flow<int> items_of(const Group& group) { return group.items; }

Flow<Group> by_remainder(const Flow<int>& items, int keys, const flow::GroupOptions& options = {}) {
  return items.group_by([keys](int item) { return item % keys; }, options);
}

Flow<int> sums(const Flow<int>& left, const Flow<int>& right) {
  return flow::zip(left, right).map([](std::pair<int, int> both) { return both.first + both.second; });
}

/// Each passes on the items of its source, and reads ahead.
using Stage = Flow<int> (*)(const Flow<int>&);
const Stage stages[] = {
    [](const Flow<int>& in) -> Flow<int> { return in.hop({.capacity = 5}); },
    [](const Flow<int>& in) { return in.prefetch(1); },
    [](const Flow<int>& in) { return in.map_concurrent(&same, 3); },
    [](const Flow<int>& in) { return in.map_parallel(&same, 3); },
    [](const Flow<int>& in) { return flow::merge(in, numbers(0)); },
    [](const Flow<int>& in) { return sums(in, numbers().map([](int) { return 0; })); },
    [](const Flow<int>& in) { return by_remainder(in, 1, {.capacity = 4}).flat_map(&items_of); },
};

TEST(Stages, DeliverEveryItemAndThenTheEndInAnyChain) {
  for_seeds({.seeds = sanitized ? 40 : 400}, [] {
    const bool fails = testing::random(2) == 0;
    const Flow<int> source = (fails ? failing_after : numbers)(static_cast<int>(testing::random(40)));
    Flow<int> chain = source;
    for (int length = 0; length < 3; ++length) chain = stages[testing::random(std::size(stages))](chain);
    EXPECT_EQ(transcript(chain), transcript(source));
  });
}

TEST(Stages, HaveEndedWhenTheRunHas) {
  for_seeds({.seeds = sanitized ? 5 : 20}, [] {
    for (const Stage stage : stages) {
      SourceCounts counts;
      EXPECT_EQ(transcript(stage(counts.watch()).take(3)), "0 1 2");
      EXPECT_EQ(transcript(stage(counts.watch()).map([](int) -> int { throw std::runtime_error("reader"); })),
                "reader");
      EXPECT_THROW(with_timeout(1ms, [&] { stage(counts.watch(silence())).count(); }), TimedOut);
      EXPECT_EQ(counts.running, 0);
    }
  });
}

TEST(Stages, ReadABoundedWayAhead) {
  for_seeds({.seeds = 3}, [] {
    for (const Stage stage : stages) {
      SourceCounts counts;
      stage(counts.watch()).take(20).for_each([](int) { sleep_for(1s); });
      EXPECT_LT(counts.items, 300);
    }
  });
}

TEST(Stages, CarryTheReadersContextUpstream) {
  static const ContextKey<int> key;
  for_seeds({.seeds = 3}, [] {
    const Flow<int> peek = flow::mono([] { return key.get() != nullptr ? *key.get() : -1; });
    for (const Stage stage : stages) EXPECT_EQ(key.with(7, [&] { return transcript(stage(peek)); }), "7");
    EXPECT_EQ(key.with(7, [&] { return transcript(flow::from(peek.publisher())); }), "7");
    EXPECT_EQ(key.with(7, [&] { return transcript(peek.share()); }), "7");
    EXPECT_EQ(key.with(7, [&] { return *peek.begin(); }), 7);
  });
}

TEST(Stages, NeedALoopAndSaySo) {
  for (const Stage stage : stages) EXPECT_PRED2(contains, transcript(stage(numbers(1))), "a flow");
}

TEST(Stages, KeepOrderOnRealThreads) {
  run({.loops = 2}, [] {
    for (const Stage stage : stages) {
      int expected = 0;
      stage(numbers(3000).hop()).hop().for_each([&](int item) { ASSERT_EQ(item, expected++); });
      EXPECT_EQ(expected, 3000);
    }
  });
}

TEST(Stages, DestroyEachMoveOnlyItemOnce) {
  using Item = std::unique_ptr<std::shared_ptr<int>>;
  for_seeds({.seeds = 20}, [] {
    const auto token = std::make_shared<int>();
    const Flow<Item> items =
        numbers().map([&](int) { return std::make_unique<std::shared_ptr<int>>(token); });
    const Flow<Item> chain = items.hop({.capacity = 8}).map_parallel([](Item item) { return item; }, 4);
    const std::size_t wanted = testing::random(30);
    EXPECT_EQ(flow::from(flow::merge(chain.timeout(1s)).publisher(), 4).take(wanted).count(), wanted);
    sleep_for(1s);
    EXPECT_EQ(token.use_count(), 1);
  });
}

TEST(Backpressure, AnEndlessFastSourceIntoASlowSinkRunsInFlatMemory) {
  std::atomic<int> made = 0;
  run({.loops = 2}, [&] {
    const Flow<std::string> pages = numbers().map([&](int) {
      ++made;
      return std::string(4096, 'x');
    });
    int read = 0;
    int most_in_flight = 0;
    std::size_t early = 0;
    std::size_t late = 0;
    flow::from(pages.hop().publisher()).take(40'000).for_each([&](const std::string&) {
      if (++read % 200 == 0) sleep_for(500us);
      most_in_flight = std::max(most_in_flight, made - read);
      if (read == 5'000) early = resident_bytes();
      if (read == 40'000) late = resident_bytes();
    });
    EXPECT_LE(most_in_flight, 1024 + 256 + 2);
    // 140 MB pass between the two. A sanitizer keeps freed memory back.
    if (!sanitized) {
      EXPECT_LT(late, early + (8 << 20));
    }
  });
}

TEST(Hop, RunsTheStagesAboveOnAnotherLoop) {
  testing::simulate({.loops = 3}, [] {
    const Flow<int> where = flow::mono([] { return static_cast<int>(this_loop::index()); });
    EXPECT_EQ(transcript(where.hop()), "1");
    EXPECT_EQ(transcript(where.hop({.loop = 2})), "2");
    EXPECT_THROW(where.hop({.loop = 3}).count(), std::out_of_range);
  });
}

TEST(Hop, DoesNotHoldBackALoneItem) {
  for_seeds({.seeds = 20}, [] {
    const Stopwatch watch;
    EXPECT_EQ(transcript(at_times({5, 9}).hop().map([&](int) { return watch.millis(); })), "5 9");
  });
}

TEST(Hop, WakesItsReaderForEachItemOnRealThreads) {
  run({.loops = 2}, [] {
    const Channel<int> next(1);
    next.send(0);
    const auto echo = [&](int item) { return next.send(item + 1); };
    EXPECT_EQ(flow::from(next).hop().timeout(60s).take(5000).filter(echo).count(), 5000);
  });
}

TEST(Merge, InterleavesByTimeAndFailsAtOnce) {
  in_order([] {
    EXPECT_EQ(transcript(flow::merge(at_times({1, 4}), at_times({2, 3, 5}))), "1 2 3 4 5");
    EXPECT_EQ(transcript(flow::merge(silence(), failing_after(1))), "0 boom");
  });
}

TEST(Merge, AnEndlessSourceDoesNotStarveTheOthers) {
  for_seeds({.seeds = 10}, [] {
    const Flow<int> negative = numbers().map([](int) { return -1; });
    EXPECT_EQ(
        transcript(flow::merge(negative, negative, numbers()).filter([](int i) { return i >= 0; }).take(2)),
        "0 1");
  });
}

TEST(Zip, EndsWithTheShorterSide) {
  in_order([] {
    EXPECT_EQ(transcript(sums(numbers(), at_times({10, 20}))), "10 21");
    EXPECT_EQ(transcript(sums(silence(), numbers(0))), "");
    EXPECT_EQ(transcript(sums(silence(), failing_after(0))), "boom");
  });
}

TEST(FlatMap, RunsNoMoreThanItsLimit) {
  for_seeds({.seeds = 20}, [] {
    const Stopwatch watch;
    EXPECT_EQ(numbers(9).flat_map([](int) { return at_times({5, 10}); }, 3).count(), 18);
    EXPECT_EQ(watch.millis(), 30);
  });
}

TEST(FlatMap, AFailureAboveComesAfterTheItemsOfTheFlowsUnderWay) {
  for_seeds({.seeds = 10}, [] {
    EXPECT_EQ(transcript(failing_after(3).flat_map([](int item) { return at_times({item + 1}); })),
              "1 2 3 boom");
  });
}

TEST(FlatMap, AFailureAboveIsReportedIfTheFlowsUnderWayGoOnOrFail) {
  const Reports reports;
  in_order([] {
    EXPECT_EQ(transcript(failing_after(1).flat_map([](int) { return at_times({9000}); })), "9000 boom");
    const Flow<int> failing = flow::concat(at_times({1}), flow::fail<int>(std::runtime_error("inner")));
    EXPECT_EQ(transcript(failing_after(1).flat_map([&](int) { return Flow<int>(failing); })), "1 inner");
  });
  EXPECT_EQ(reports.lines(),
            (std::vector<std::string>{"flat_map, which fails once its inner flows have ended: boom",
                                      "scope: boom"}));
}

TEST(GroupBy, AFailureComesAfterTheItemsOfEveryGroup) {
  for_seeds({.seeds = 10}, [] {
    const auto slowly = [](const Group& group) { return group.items.throttle(1, 1ms * (1 + group.key)); };
    for (const std::size_t limit : {1, 3, 64}) {
      int seen = 0;
      const Flow<int> items = by_remainder(failing_after(30), 3).flat_map(slowly, limit);
      EXPECT_PRED2(contains, thrown_by([&] { items.for_each([&](int) { ++seen; }); }), "boom");
      EXPECT_EQ(seen, 30);
    }
    EXPECT_EQ(transcript(by_remainder(failing_after(4), 2).take(1).flat_map(slowly)), "0 2 boom");
    const auto refuse = [](const Group& group) {
      return group.key == 0 ? group : throw std::runtime_error("key");
    };
    EXPECT_EQ(transcript(by_remainder(at_times({2, 3, 4}), 2).map(refuse).flat_map(slowly)), "2 key");
  });
}

TEST(Operators, TakeFunctionsThatAskForAReference) {
  in_order([] {
    const auto next = [](auto& item) { return ++item; };
    const auto just = [](int& item) { return numbers(item + 1).skip(static_cast<std::size_t>(item)); };
    int result = 0;
    numbers(1).map(next).map_parallel(next).flat_map(just).for_each([&](int& item) { result = item; });
    EXPECT_EQ(result, 2);
  });
}

TEST(MapConcurrent, KeepsOrderAndItsLimit) {
  for_seeds({.seeds = 30}, [] {
    int running = 0;
    int most = 0;
    const auto slowly = [&](int item) {
      most = std::max(most, ++running);
      sleep_for(1ms * (1 + testing::random(9)));
      --running;
      if (item >= 10) throw std::runtime_error("item " + std::to_string(item));
      return item;
    };
    EXPECT_EQ(transcript(numbers().map_concurrent(slowly, 4)), "0 1 2 3 4 5 6 7 8 9 item 10");
    EXPECT_EQ(most, 4);
  });
}

TEST(MapParallel, RunsOnThePool) {
  run({.loops = 1}, [] {
    EXPECT_EQ(transcript(numbers(2).map_parallel([](int) -> int { return ext::current_loop() == nullptr; })),
              "1 1");
  });
}

TEST(GroupBy, KeepsOrderWithinEachKey) {
  for_seeds({.seeds = 20}, [] {
    Ints next{0, 1, 2};
    by_remainder(numbers(99), 3, {.capacity = 2}).flat_map(&items_of).for_each([&](int item) {
      EXPECT_EQ(std::exchange(next[item % 3], item + 3), item);
    });
    EXPECT_EQ(next, (Ints{99, 100, 101}));
  });
}

TEST(GroupBy, WithMoreKeysThanFlatMapRunsCompletesOrFails) {
  for_seeds({.seeds = 5}, [] {
    EXPECT_EQ(by_remainder(numbers(1000), 50).flat_map(&items_of, 2).count(), 1000);
    const Flow<int> endless = by_remainder(numbers(), 50, {.capacity = 8}).flat_map(&items_of, 2);
    EXPECT_PRED2(contains, thrown_by([&] { endless.count(); }), "a group that nobody reads");
  });
}

TEST(GroupBy, DiscardsTheGroupsThatAreNotWanted) {
  for_seeds({.seeds = 20}, [] {
    const Flow<Group> groups = by_remainder(numbers(), 3, {.capacity = 2});
    const auto head = [](const Group& group) { return group.items.take(4); };
    EXPECT_EQ(transcript(groups.skip(1).take(1).flat_map(head)), "1 4 7 10");
  });
}

TEST(GroupBy, RefusesTooManyKeysAndASecondReader) {
  in_order([] {
    EXPECT_PRED2(contains, transcript(by_remainder(numbers(), 9, {.max_groups = 2}).flat_map(&items_of)),
                 "max_groups, 2");
    const Group group = by_remainder(numbers(2), 1).single();
    EXPECT_EQ(transcript(flow::concat(group.items, group.items)),
              "0 1 the items of a group can be read only once");
  });
}

}  // namespace
}  // namespace weft::test
