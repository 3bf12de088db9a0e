#include "flows.hpp"

namespace weft::test {
namespace {

using flow::Overflow;

Task<std::string> listen(const Flow<int>& items, std::size_t loop = 0) {
  return spawn_on(loop, [items] { return transcript(items); });
}

/// What a subscriber with room for three makes of ten items that come at once, with gaps in brackets.
std::string burst(Overflow overflow) {
  std::string log;
  in_order([&] {
    const flow::Broadcast<int> hot;
    const Flow<int> items = hot.buffered({.capacity = 3, .overflow = overflow},
                                         [&](std::uint64_t gap) { log += "[" + std::to_string(gap) + "]"; });
    const Task<> reader = spawn([&] { items.for_each([&](int item) { log += std::to_string(item); }); });
    hot.wait_for_subscribers(1);
    for (int item = 0; item < 10; ++item) hot.publish(item);
    hot.complete();
    try {
      reader.get();
    } catch (const flow::Overflowed&) {
      log += " overflowed";
    }
  });
  return log;
}

TEST(Broadcast, DeliversEverythingOrSaysWhatWasDropped) {
  EXPECT_EQ(burst(Overflow::wait), "0123456789");
  EXPECT_EQ(burst(Overflow::drop_oldest), "[7]789");
  EXPECT_EQ(burst(Overflow::drop_newest), "012[7]");
  EXPECT_EQ(burst(Overflow::fail), "012 overflowed");
}

TEST(Broadcast, ItemsAndGapsAddUp) {
  for_seeds({.seeds = 50}, [] {
    const flow::Broadcast<int> hot;
    std::uint64_t position = 0;
    const Overflow overflow = testing::random(2) == 0 ? Overflow::drop_oldest : Overflow::drop_newest;
    const Flow<int> items = hot.buffered({.capacity = 1 + testing::random(16), .overflow = overflow},
                                         [&](std::uint64_t gap) { position += gap; });
    const Task<> reader =
        spawn_on(1, [&] { items.for_each([&](int item) { EXPECT_EQ(item, position++); }); });
    hot.wait_for_subscribers(1);
    for (int item = 0; item < 100; ++item) hot.publish(item);
    hot.complete();
    reader.get();
    EXPECT_EQ(position, 100);
  });
}

TEST(Broadcast, ASubscriberThatFiltersOutEverythingOrIsStuckNeedNotStallTheRest) {
  for_seeds({.seeds = 10}, [] {
    const flow::Broadcast<int> hot;
    const auto picky = std::make_shared<Recorder>();
    const auto stuck = std::make_shared<Recorder>();
    hot.buffered({.capacity = 4}).filter([](int) { return false; }).subscribe(picky);
    hot.buffered({.capacity = 4, .overflow = Overflow::drop_oldest}).subscribe(stuck);
    EXPECT_EQ(hot.subscribers(), 2);
    const Task<std::string> eager = listen(hot, 1);
    hot.wait_for_subscribers(3);
    for (int item = 0; item < 100; ++item) hot.publish(item);
    hot.complete();
    EXPECT_EQ(eager.get(), transcript(numbers(100)));
  });
}

void publish_from_two_loops() {
  const flow::Broadcast<std::string> hot;
  const auto read = [&] { return hot.buffered({.capacity = 4}).to_vector(); };
  const auto write = [&](const std::string& name) {
    return [&, name] { numbers(200).for_each([&](int item) { hot.publish(name + std::to_string(item)); }); };
  };
  const auto first = spawn_on(0, read);
  const auto second = spawn_on(1, read);
  hot.wait_for_subscribers(2);
  scope([&](Scope& tasks) {
    for (const std::size_t writer : {0, 1, 2})
      tasks.spawn_on(writer % 2, write("a name too long to be inline " + std::to_string(writer)));
  });
  hot.complete();
  EXPECT_EQ(first.get().size(), 600);
  EXPECT_EQ(first.get(), second.get());
}

TEST(Broadcast, AllSubscribersSeeOneOrder) {
  for_seeds({.seeds = 10}, [] { publish_from_two_loops(); });
  run({.loops = 2}, publish_from_two_loops);
}

TEST(Broadcast, ACancelledPublishReachesNobody) {
  in_order([] {
    const flow::Broadcast<int> hot;
    const Task<std::string> fast = listen(hot);
    const Task<std::string> slow = listen(hot.buffered({.capacity = 1}).throttle(1, 1s));
    hot.wait_for_subscribers(2);
    for (const int item : {0, 1, 2}) hot.publish(item);
    EXPECT_FALSE(hot.try_publish(3));
    EXPECT_THROW(with_timeout(1ms, [&] { hot.publish(4); }), TimedOut);
    hot.publish(5);
    hot.complete();
    EXPECT_FALSE(hot.publish(6));
    EXPECT_EQ(fast.get(), "0 1 2 5");
    EXPECT_EQ(slow.get(), "0 1 2 5");
  });
}

TEST(Broadcast, ASubscriberThatWouldWaitForItselfIsTold) {
  in_order([] {
    const flow::Broadcast<int> hot(1);
    hot.publish(0);
    const auto echo_twice = [&](int item) { hot.publish(item) && hot.publish(item); };
    EXPECT_PRED2(contains, thrown_by([&] { hot.buffered({.capacity = 4}).for_each(echo_twice); }),
                 "for ever");
  });
}

TEST(Broadcast, ReplaysTheLatestItemsAndTheEnd) {
  const flow::Broadcast<int> hot(2);
  for (const int item : {1, 2, 3}) hot.publish(item);
  hot.fail(std::make_exception_ptr(std::runtime_error("boom")));
  hot.complete();
  EXPECT_EQ(transcript(hot), "2 3 boom");
  EXPECT_EQ(transcript(hot.buffered({.capacity = 1})), "2 3 boom");
}

TEST(Broadcast, ThatIsDroppedFailsItsSubscribers) {
  const Flow<int> orphan = flow::Broadcast<int>();
  EXPECT_THROW(orphan.count(), flow::Aborted);
}

TEST(Share, RunsTheSourceOnceForAll) {
  for_seeds({.seeds = 30}, [] {
    SourceCounts counts;
    const flow::Hot<int> shared = counts.watch(failing_after(3)).share({.subscribers = 2});
    const Task<std::string> other = listen(shared, 1);
    EXPECT_EQ(transcript(shared), "0 1 2 boom");
    EXPECT_EQ(other.get(), "0 1 2 boom");
    EXPECT_EQ(counts.runs, 1);
  });
}

TEST(Share, StopsWithItsLastSubscriberAndStartsAgain) {
  for_seeds({.seeds = 10}, [] {
    SourceCounts counts;
    const flow::Hot<int> shared = counts.watch(at_times({10, 20, 30, 40})).share();
    const Task<std::string> early = listen(shared.take(2), 1);
    sleep_for(15ms);
    EXPECT_EQ(transcript(shared.take(2)), "20 30");
    EXPECT_EQ(early.get(), "10 20");
    EXPECT_EQ(counts.running, 0);
    EXPECT_EQ(transcript(shared.take(1)), "10");
    EXPECT_EQ(counts.runs, 2);
  });
}

TEST(Replay, KeepsACompletedRunButNotAFailedOne) {
  for_seeds({.seeds = 10}, [] {
    SourceCounts counts;
    const flow::Hot<int> cached = counts.watch(numbers(4)).replay(2);
    EXPECT_EQ(transcript(flow::concat(cached, cached)), "0 1 2 3 2 3");
    EXPECT_EQ(counts.runs, 1);
    EXPECT_EQ(transcript(failing_after(2).replay(1).retry({.attempts = 2})), "0 1 0 1 boom");
  });
}

}  // namespace
}  // namespace weft::test
