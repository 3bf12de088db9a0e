// The operators that handle cheap items together, and what they must still promise when items stop being
// cheap.
#include <algorithm>
#include <set>

#include <weft/event.hpp>
#include <weft/inspect.hpp>

#include "flows.hpp"

namespace weft::test {
namespace {

/// Enough cheap items for batches to grow to hundreds.
constexpr int warm_up = 3000;

int same(int item) { return item; }

/// Reads a flow of 0, 1, 2 and so on. Returns how many came, and then the failure.
std::string count_in_order(const Flow<int>& items) {
  int next = 0;
  const std::string end = thrown_by([&] { items.for_each([&](int item) { ASSERT_EQ(item, next++); }); });
  return std::to_string(next) + " " + end;
}

TEST(MapParallel, SendsCheapItemsInBatches) {
  for_seeds({.seeds = 3}, [] {
    EXPECT_EQ(count_in_order(numbers(20'000).map_parallel(&same)), "20000 nothing thrown");
    EXPECT_LT(stats().offload.jobs, 2000);
  });
}

TEST(MapParallel, AFailureComesAfterTheItemsBeforeIt) {
  for_seeds({.seeds = 10}, [] {
    const int last = warm_up + static_cast<int>(testing::random(500));
    const auto refuse = [&](int item) {
      return item < last ? item : throw std::runtime_error(std::to_string(item));
    };
    EXPECT_EQ(count_in_order(numbers().map_parallel(refuse)),
              std::to_string(last) + " " + std::to_string(last));
    EXPECT_EQ(count_in_order(failing_after(last).map_parallel(&same)), std::to_string(last) + " boom");
  });
}

TEST(MapParallel, DoesNotHoldBackTheItemsOfASourceThatTurnsSlow) {
  for_seeds({.seeds = 5}, [] {
    const Stopwatch watch;
    flow::concat(numbers(warm_up).map([](int) { return 0; }), at_times({1, 2, 50}),
                 at_times({0}).map([](int) { return 50; }), silence())
        .map_parallel(&same)
        .take(warm_up + 4)
        .for_each([&](int due) { ASSERT_EQ(watch.millis(), due); });
  });
}

TEST(MapParallel, SpreadsItemsThatTurnSlow) {
  for_seeds({.seeds = 5}, [] {
    const Stopwatch watch;
    const auto slow_at_last = [](int item) {
      if (item >= warm_up) sleep_for(1s);
      return item;
    };
    EXPECT_EQ(count_in_order(numbers(warm_up + 20).map_parallel(slow_at_last)), "3020 nothing thrown");
    EXPECT_LT(watch.millis(), 1200);
  });
}

TEST(MapParallel, AnItemMayWaitForTheReaderToGetTheOneBeforeIt) {
  const auto check = [] {
    Event read;
    const auto wait_once = [&](int item) {
      if (item == warm_up) read.wait();
      return item;
    };
    const auto note = [&](int item) {
      if (item == warm_up - 1) read.set();
      return item;
    };
    EXPECT_EQ(count_in_order(numbers(2 * warm_up).map_parallel(wait_once).map(note)), "6000 nothing thrown");
  };
  for_seeds({.seeds = 5}, check);
  run({.loops = 1}, check);
}

TEST(MapParallel, ReadsFarAheadOnlyWhileItemsPassQuickly) {
  for_seeds({.seeds = 3}, [] {
    SourceCounts slow_reader;
    slow_reader.watch().map_parallel(&same).take(200).for_each([](int) { sleep_for(1s); });
    EXPECT_LE(slow_reader.items, 200 + 64 + 1);

    SourceCounts limited;
    limited.watch().map_parallel(&same, 100).take(warm_up).for_each([&](int item) {
      ASSERT_LE(limited.items, item + 1 + 100 + 1);
    });
  });
}

// Making a large item takes time, so a limit on the time is one on the memory.
TEST(MapParallel, MakesFewItemsForAReaderThatStopsAsTheyTurnSlow) {
  for_seeds({.seeds = 3}, [] {
    std::atomic<int> slow_ones = 0;
    const auto slow_later = [&](int item) {
      if (item >= warm_up) ++slow_ones, sleep_for(1ms);
      return item;
    };
    for (const Flow<int>& items :
         {numbers().map(slow_later).map_parallel(&same), numbers().map_parallel(slow_later)}) {
      slow_ones = 0;
      items.take(warm_up - 1).for_each([](int item) {
        if (item == warm_up - 2) sleep_for(1h);
      });
      EXPECT_LT(slow_ones, 400);
    }
  });
}

TEST(MapParallel, BeginsNoItemOnceItIsCancelled) {
  for_seeds({.seeds = 5}, [] {
    std::atomic<int> begun_late = 0;
    const TimePoint limit = now() + 2ms;
    const auto uncancellable = [&](int item) {
      if (now() > limit) ++begun_late;
      if (item >= warm_up) shield([] { sleep_for(3ms); });
      return item;
    };
    EXPECT_THROW(with_deadline(limit, [&] { numbers().map_parallel(uncancellable).count(); }), TimedOut);
    EXPECT_EQ(begun_late, 0);
  });
}

TEST(MapParallel, ComputesAndDestroysEachUnevenItemOnceOnRealThreads) {
  run({.loops = 1}, [] {
    const auto token = std::make_shared<int>();
    constexpr int count = 20'000;
    std::vector<int> calls(count);
    const auto uneven = [&](const std::pair<int, std::shared_ptr<int>>& item) {
      ++calls[item.first];
      if (item.first % 4999 == 0) sleep_for(item.first % 2 == 0 ? 15ms : 5ms);
      return item;
    };
    const auto pairs =
        numbers(count).map([&](int item) { return std::pair(item, token); }).map_parallel(uneven);
    EXPECT_EQ(count_in_order(pairs.map([](const auto& item) { return item.first; })), "20000 nothing thrown");
    EXPECT_EQ(calls, std::vector(count, 1));
    EXPECT_EQ(pairs.take(count / 2).count(), count / 2);
    EXPECT_EQ(token.use_count(), 1);
  });
}

TEST(FlatMap, FillsItsLimitWhenFlowsBeginToWait) {
  for_seeds({.seeds = 10}, [] {
    const Stopwatch watch;
    const auto later_ones_wait = [](int item) { return item < 500 ? numbers(10) : at_times({7}); };
    EXPECT_EQ(numbers(500 + 40).flat_map(later_ones_wait, 20).count(), 5040);
    EXPECT_EQ(watch.millis(), 14);
  });
}

TEST(FlatMap, BeginsEveryFlowWhileTheReaderIsBusyOrAnotherIsEndless) {
  for_seeds({.seeds = 10}, [] {
    int begun = 0;
    const auto endless_at_last = [&](int item) { return ++begun, item < 50 ? numbers(0) : numbers(); };
    numbers().flat_map(endless_at_last, 8).take(1).for_each([](int) { sleep_for(1s); });
    EXPECT_EQ(begun, 58);

    const auto own_number = [](int item) {
      return numbers(item < 50 ? 0 : INT_MAX).map([item](int) { return item; });
    };
    std::set<int> seen;
    numbers().flat_map(own_number, 8).run([&](int item) { return seen.insert(item), seen.size() < 8; });
    EXPECT_EQ(*seen.rbegin(), 57);
  });
}

TEST(FlatMap, KeepsTheOrderOfEachFlow) {
  for_seeds({.seeds = 10}, [] {
    Ints next(100);
    const auto pairs = [](int key) { return numbers(key).map([key](int item) { return 100 * key + item; }); };
    numbers(100).flat_map(pairs, 5).for_each([&](int item) { ASSERT_EQ(item % 100, next[item / 100]++); });
    EXPECT_EQ(next, numbers(100).to_vector());
  });
}

TEST(Merge, JoinsASharedFlowEachTimeBeforeItBegins) {
  in_order([] {
    const Flow<int> shared = numbers(5).share();
    EXPECT_EQ(flow::merge(shared, shared, shared, shared).count(), 20);
  });
}

TEST(Broadcast, ASubscriberGetsWhatIsPublishedWhileItIsThereAndKeepsNothing) {
  for_seeds({.seeds = 10}, [] {
    using Item = std::pair<int, std::shared_ptr<int>>;
    const auto token = std::make_shared<int>();
    const flow::Broadcast<Item> hot;
    const auto listen = [&](int first, std::size_t count, flow::Overflow overflow) {
      return spawn([=] {
        int next = first;
        const auto skip = [&](std::uint64_t gap) { next += static_cast<int>(gap); };
        const std::size_t capacity = overflow == flow::Overflow::wait ? 1024 : 7;
        hot.buffered({capacity, overflow}, skip).take(count).for_each([&](const Item& item) {
          ASSERT_EQ(item.first, next++);
        });
        return next;
      });
    };
    const auto publish = [&](int first, int end) {
      for (int item = first; item < end; ++item) hot.publish({item, token});
    };
    const Task<int> all = listen(0, 9999, flow::Overflow::wait);
    const Task<int> early = listen(0, 150, flow::Overflow::wait);
    hot.wait_for_subscribers(2);
    publish(0, 100);
    const Task<int> oldest = listen(100, 9999, flow::Overflow::drop_oldest);
    const Task<int> newest = listen(100, 9999, flow::Overflow::drop_newest);
    hot.wait_for_subscribers(4);
    publish(100, 2000);
    sleep_for(1s);
    EXPECT_EQ(token.use_count(), 1);
    hot.complete();
    EXPECT_EQ((Ints{all.get(), early.get(), oldest.get(), newest.get()}), (Ints{2000, 150, 2000, 2000}));
  });
}

}  // namespace
}  // namespace weft::test
