// The operators that run on the reader's stack, and those that look at the clock.
#include "flows.hpp"

namespace weft::test {
namespace {

using Batches = std::vector<Ints>;

Flow<int> minus_one(const std::exception& /*error*/) { return flow::of(-1); }

TEST(Operators, Transform) {
  const auto chain =
      flow::range(0, 10).map([](int i) { return i * i; }).filter([](int i) { return i % 2 == 0; });
  EXPECT_EQ(chain.reduce(0, std::plus<>()), 120);
  EXPECT_EQ(transcript(chain.skip(1).take(3)), "4 16 36");
  EXPECT_EQ(transcript(numbers(5).scan(10, std::plus<>())), "10 11 13 16 20");
  EXPECT_EQ(transcript(numbers().take_while([](int i) { return i < 2; })), "0 1");
  EXPECT_EQ(transcript(numbers(4).concat_map(&numbers)), "0 0 1 0 1 2");
  EXPECT_EQ(transcript(numbers(2).skip(5)), "");
}

TEST(Operators, TakePointersToMembers) {
  struct Order {
    bool paid() const { return price > 0; }
    int price;
  };
  EXPECT_EQ(transcript(flow::of(Order{0}, Order{7}).filter(&Order::paid).map(&Order::price)), "7");
}

TEST(Take, EndsItsOwnSourceAlone) {
  SourceCounts counts;
  EXPECT_EQ(transcript(flow::concat(numbers().take(2), counts.watch().take(0), numbers().take(1))), "0 1 0");
  EXPECT_EQ(transcript(flow::concat(numbers(2), counts.watch()).take(2)), "0 1");
  EXPECT_EQ(counts.runs, 0);
}

TEST(Buffer, DeliversAShortBatchBeforeTheEndOrAFailure) {
  EXPECT_EQ(numbers(5).buffer(2).to_vector(), (Batches{{0, 1}, {2, 3}, {4}}));
  const auto sizes = [](const Flow<Ints>& batches) {
    return transcript(batches.map([](const Ints& batch) { return static_cast<int>(batch.size()); }));
  };
  EXPECT_EQ(sizes(failing_after(3).buffer(2)), "2 1 boom");
  in_order([&] { EXPECT_EQ(sizes(failing_after(3).buffer(2, 1s)), "2 1 boom"); });
}

TEST(TimedBuffer, IsDueByCountOrByTime) {
  in_order([] {
    const Stopwatch watch;
    Batches batches;
    Ints times;
    at_times({1, 2, 3, 4, 50, 55, 70}).buffer(3, 10ms).for_each([&](Ints batch) {
      batches.push_back(std::move(batch));
      times.push_back(watch.millis());
    });
    EXPECT_EQ(batches, (Batches{{1, 2, 3}, {4}, {50, 55}, {70}}));
    EXPECT_EQ(times, (Ints{3, 14, 60, 70}));
    EXPECT_EQ(at_times({1, 2, 30}).buffer(SIZE_MAX, 10ms).to_vector(), (Batches{{1, 2}, {30}}));
  });
}

TEST(TimedBuffer, ABatchThatFallsDueAtZeroDemandWaits) {
  for_seeds({}, [] {
    const auto recorder = std::make_shared<Recorder>();
    const auto sum = [](Ints batch) { return flow::from(std::move(batch)).reduce(0, std::plus<>()); };
    at_times({1, 2, 40}).buffer(10, 10ms).map(sum).subscribe(recorder);
    sleep_for(1s);
    EXPECT_EQ(recorder->log, "subscribe");
    recorder->subscription->request(2);
    sleep_for(1s);
    EXPECT_EQ(recorder->log, "subscribe 3 40 complete");
  });
}

TEST(Throttle, DelaysOrDrops) {
  in_order([] {
    const Stopwatch watch;
    EXPECT_EQ(transcript(numbers(5).throttle(2, 10ms).map([&](int) { return watch.millis(); })),
              "0 0 10 10 20");
    EXPECT_EQ(transcript(at_times({1, 5, 12, 20, 23}).throttle_first(10ms)), "1 12 23");
  });
}

TEST(Debounce, GivesASlowReaderTheSameItems) {
  in_order([] {
    const Flow<int> settled = at_times({1, 5, 20, 40, 45, 50}).debounce(10ms);
    const Stopwatch watch;
    EXPECT_EQ(transcript(settled.map([&](int) { return watch.millis(); })), "15 30 50");
    EXPECT_EQ(transcript(settled), "5 20 50");
    EXPECT_EQ(transcript(settled.throttle(1, 1s)), "5 20 50");
    EXPECT_EQ(transcript(failing_after(3).debounce(1s)), "2 boom");
  });
}

TEST(Timeout, CountsTheSourcesTimeAlone) {
  in_order([] {
    SourceCounts counts;
    EXPECT_EQ(transcript(counts.watch(at_times({5, 12, 30})).timeout(10ms)), "5 12 timed out");
    EXPECT_EQ(counts.running, 0);
    EXPECT_EQ(transcript(numbers(3).timeout(10ms).throttle(1, 1s)), "0 1 2");
    EXPECT_EQ(transcript(silence().timeout(1ms).recover<TimedOut>(&minus_one)), "-1");
  });
}

TEST(Retry, BacksOffUpToItsLimit) {
  in_order([] {
    const Stopwatch watch;
    const Flow<int> starts = failing_after(1).map([&](int) { return watch.millis(); });
    EXPECT_EQ(
        transcript(starts.retry({.attempts = 5, .backoff = 10ms, .max_backoff = 30ms, .jitter = false})),
        "0 10 30 60 90 boom");
    EXPECT_EQ(transcript(failing_after(1).retry({}, [](const std::exception&) { return false; })), "0 boom");
    EXPECT_EQ(transcript(numbers(2).retry()), "0 1");
  });
}

TEST(Retry, StartsCountingAgainAfterAHealthyRun) {
  in_order([] {
    // Six sessions, each of which gives its start time if it `talks`, and drops after `length`.
    const auto sessions = [](const flow::RetryOptions& options, Delay length, bool talks) {
      const Stopwatch watch;
      int runs = 0;
      return transcript(flow::create<int>([&](flow::Emitter<int>& emit) {
                          if (talks) emit(watch.millis());
                          sleep_for(length);
                          if (++runs < 6) throw std::runtime_error("dropped");
                        }).retry(options));
    };
    flow::RetryOptions options{.backoff = 10ms, .max_backoff = 500ms, .jitter = false};
    EXPECT_EQ(sessions(options, 1s, true), "0 1010 2020 3030 4040 5050");
    EXPECT_EQ(sessions(options, 1s, false), "dropped");
    EXPECT_EQ(sessions(options, 400ms, true), "0 410 830 dropped");
    EXPECT_EQ(sessions({.max_backoff = 0s}, 1ms, true), "0 1 2 dropped");
    options.healthy_after = std::chrono::hours::max();
    EXPECT_EQ(sessions(options, 1s, true), "0 1010 2030 dropped");
  });
}

TEST(Retry, JitterShortensAPauseByAQuarterAtMost) {
  in_order([] {
    const Stopwatch watch;
    transcript(failing_after(0).retry({.attempts = 101, .backoff = 100ms, .max_backoff = 100ms}));
    EXPECT_GT(watch.millis(), 7'500);
    EXPECT_LT(watch.millis(), 9'500);
  });
}

TEST(Recovery, LeavesLaterFailuresAndCancellationAlone) {
  in_order([] {
    EXPECT_EQ(transcript(failing_after(1).recover(&minus_one)), "0 -1");
    EXPECT_EQ(transcript(failing_after(1).recover<TimedOut>(&minus_one)), "0 boom");

    SourceCounts counts;
    const auto refuse = [](int) -> int { throw std::runtime_error("later"); };
    EXPECT_EQ(transcript(counts.watch().retry().recover(&minus_one).map(refuse)), "later");
    EXPECT_EQ(transcript(counts.watch(silence()).prefetch().retry().recover(&minus_one).timeout(1s)),
              "timed out");
    EXPECT_EQ(counts.runs, 2);
  });
}

TEST(Operators, RefuseSizesThatCannotWork) {
  const Flow<int> items = numbers();
  EXPECT_EQ(thrown_by([&] { return items.buffer(0); }), "buffer's size must be at least 1");
  EXPECT_EQ(thrown_by([&] { return items.throttle(0, 1s); }), "throttle's count must be at least 1");
  EXPECT_EQ(thrown_by([&] { return items.retry({.attempts = 0}); }), "retry's attempts must be at least 1");
  EXPECT_EQ(thrown_by([&] { return items.prefetch(SIZE_MAX); }), "prefetch's count must be at most 16777216");
  EXPECT_EQ(thrown_by([&] { return items.hop({.capacity = 0}); }), "hop's capacity must be at least 1");
}

}  // namespace
}  // namespace weft::test
