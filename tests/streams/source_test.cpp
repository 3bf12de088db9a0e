#include <list>
#include <map>

#include "flows.hpp"

namespace weft::test {
namespace {

TEST(Range, HandlesEmptyAndExtremeBounds) {
  EXPECT_EQ(transcript(flow::range(-2, 2)), "-2 -1 0 1");
  EXPECT_EQ(transcript(flow::range(3, 3)), "");
  EXPECT_EQ(transcript(flow::range(3, -3)), "");
  EXPECT_EQ(flow::range(INT_MAX - 40, INT_MAX).count(), 40);
  EXPECT_EQ(transcript(flow::range(INT_MIN, INT_MAX).take(1)), "-2147483648");
  EXPECT_EQ(flow::range(std::int8_t{-128}, std::int8_t{127}).count(), 255);
  EXPECT_EQ(flow::range(0, std::size_t{3}).count(), 3);
  EXPECT_THROW(static_cast<void>(flow::range(-1, std::size_t{3})), std::out_of_range);
}

TEST(Sources, StartAnewForEachRun) {
  const auto words = flow::from(std::list<std::string>{"a long word, kept on the heap", "b"});
  EXPECT_EQ(words.to_vector(), words.to_vector());
  EXPECT_EQ(words.first(), "a long word, kept on the heap");
  EXPECT_EQ(flow::from(std::map<int, int>{{1, 2}}).single().second, 2);

  int calls = 0;
  const auto lazy = flow::mono([&] { return ++calls; });
  EXPECT_EQ(calls, 0);
  EXPECT_EQ(lazy.single(), 1);
  EXPECT_EQ(lazy.single(), 2);
  EXPECT_EQ(transcript(flow::deferred([&] { return numbers(++calls); })), "0 1 2");
}

TEST(Single, NamesWhatItFound) {
  EXPECT_EQ(thrown_by([] { numbers(0).single(); }), "single() found no item in the flow");
  EXPECT_EQ(thrown_by([] { numbers().single(); }), "single() found more than one item in the flow");
  EXPECT_EQ(numbers(0).first(), std::nullopt);
}

TEST(Create, StopsWhenTheReaderDoes) {
  SourceCounts counts;
  EXPECT_EQ(transcript(counts.watch().take(3)), "0 1 2");
  EXPECT_EQ(counts.items, 3);
  EXPECT_EQ(counts.running, 0);
}

TEST(Create, CannotCatchTheReadersFailure) {
  const Flow<int> careless = flow::create<int>([](flow::Emitter<int>& emit) {
    for (int item = 0;; ++item) {
      try {
        emit(item);
      } catch (const std::exception&) {
        ADD_FAILURE() << "the producer caught it";
      }
    }
  });
  EXPECT_EQ(thrown_by([&] { careless.for_each([](int) { throw std::runtime_error("reader"); }); }), "reader");
}

TEST(Create, KeepsItsTimeLimitFromTheReader) {
  in_order([] {
    const Flow<int> limited = flow::create<int>(
        [](flow::Emitter<int>& emit) { with_timeout(1ms, [&] { numbers().for_each(emit); }); });
    int finished = 0;
    const auto slowly = [&](int item) {
      EXPECT_EQ(item, finished);
      sleep_for(5ms);
      ++finished;
    };
    EXPECT_THROW(limited.for_each(slowly), TimedOut);
    EXPECT_GE(finished, 1);
  });
}

TEST(Create, KeepsItsContextAndItsShieldFromTheReader) {
  static const ContextKey<int> key;
  in_order([] {
    const Flow<int> wrapped = flow::create<int>([](flow::Emitter<int>& emit) {
      key.with(2, [&] {
        shield([&] { emit(*key.get()); });
        emit(*key.get());
      });
      emit(*key.get());
    });
    EXPECT_EQ(
        key.with(1, [&] { return transcript(wrapped.map([](int item) { return 10 * item + *key.get(); })); }),
        "21 21 11");
    EXPECT_THROW(with_timeout(1ms, [&] { wrapped.for_each([](int) { sleep_until(never); }); }), TimedOut);
  });
}

TEST(Create, AProducerThatIgnoresTheStopEmitsAndWaitsNoMore) {
  const Reports reports;
  in_order([] {
    const Flow<int> stubborn = flow::create<int>([](flow::Emitter<int>& emit) {
      EXPECT_THROW(emit(0), Cancelled);
      EXPECT_THROW(shield([&] { emit(1); }), Cancelled);
      EXPECT_THROW(sleep_for(1s), Cancelled);
      throw std::runtime_error("late");
    });
    EXPECT_EQ(transcript(flow::concat(stubborn.take(1), numbers(2))), "0 0 1");
  });
  EXPECT_EQ(reports.lines(),
            std::vector<std::string>{"flow::create's function, after its reader had stopped: late"});
}

TEST(Create, RefusesAnItemFromAnotherTask) {
  in_order([] {
    const Flow<int> borrowed =
        flow::create<int>([](flow::Emitter<int>& emit) { spawn([&] { emit(0); }).get(); });
    EXPECT_PRED2(contains, transcript(borrowed), "another task");
  });
}

TEST(Create, MayBeReadByOneTaskAfterAnother) {
  in_order([] {
    const Flow<int> limited = flow::create<int>(
        [](flow::Emitter<int>& emit) { with_timeout(1h, [&] { at_times({1, 2, 3}).for_each(emit); }); });
    auto position = limited.begin();
    spawn([&] { EXPECT_EQ(*++position, 2); }).get();
    EXPECT_EQ(*++position, 3);
  });
}

TEST(Interval, KeepsTheBeatAndLeavesOutWhatIsMissed) {
  in_order([] {
    const Stopwatch watch;
    Ints times;
    flow::interval(10ms).take(4).for_each([&](std::int64_t beat) {
      times.push_back(watch.millis());
      sleep_for(beat == 1 ? 25ms : 3ms);
    });
    EXPECT_EQ(times, (Ints{10, 20, 50, 60}));
  });
  EXPECT_THROW(static_cast<void>(flow::interval(0ms)), std::invalid_argument);
}

TEST(FromChannel, LeavesTheRestInTheChannel) {
  const Channel<int> channel(8);
  for (const int item : {1, 2, 3}) channel.send(item);
  EXPECT_EQ(transcript(flow::from(channel).take(2)), "1 2");
  EXPECT_FALSE(channel.closed());
  channel.close();
  EXPECT_EQ(transcript(flow::from(channel)), "3");
}

TEST(FromFuture, LeavesTheFutureAloneWhenCancelled) {
  in_order([] {
    const Promise<int> promise;
    const Flow<int> value = flow::from(promise.future());
    EXPECT_EQ(transcript(value.timeout(1ms)), "timed out");
    EXPECT_TRUE(promise.set_value(7));
    EXPECT_EQ(transcript(flow::concat(value, value)), "7 7");
  });
}

TEST(Sources, ThatNeverWaitLetTimersAndCancellationThrough) {
  run({.loops = 1}, [] {
    EXPECT_THROW(with_timeout(2ms, [] { flow::range(0LL, LLONG_MAX).count(); }), TimedOut);
    const Flow<int> endless = flow::create<int>([](flow::Emitter<int>& emit) {
      for (;;) emit(0);
    });
    EXPECT_THROW(with_timeout(2ms, [&] { endless.count(); }), TimedOut);
  });
}

TEST(RangeFor, ReadsNothingAheadAndStopsTheSource) {
  SourceCounts counts;
  for (const int item : counts.watch()) {
    EXPECT_EQ(counts.items, item + 1);
    if (item == 3) break;
  }
  EXPECT_EQ(counts.running, 0);

  Ints seen;
  const auto read = [&] {
    for (const int item : failing_after(2)) seen.push_back(item);
  };
  EXPECT_EQ(thrown_by(read), "boom");
  EXPECT_EQ(seen, (Ints{0, 1}));
}

}  // namespace
}  // namespace weft::test
