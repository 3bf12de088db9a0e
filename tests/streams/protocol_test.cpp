// Where flows meet publishers and subscribers, beyond what the rules check.
#include <functional>
#include <thread>

#include "flows.hpp"

namespace weft::test {
namespace {

/// Gives each subscriber to a function.
struct Scripted : Publisher<int> {
  using Script = std::function<void(const std::shared_ptr<Subscriber<int>>&)>;
  explicit Scripted(Script its_script) : script(std::move(its_script)) {}
  void subscribe(std::shared_ptr<Subscriber<int>> subscriber) override { script(subscriber); }
  Script script;
};

struct Ledger : Subscription {
  void request(std::int64_t count) noexcept override { requested += count; }
  void cancel() noexcept override { cancelled = true; }
  std::atomic<std::int64_t> requested = 0;
  std::atomic<bool> cancelled = false;
};

Flow<int> scripted(Scripted::Script script) {
  return flow::from(std::make_shared<Scripted>(std::move(script)), 4);
}

TEST(Subscribe, AnEmptySourceSubscribesAndThenCompletesWithoutDemand) {
  for_seeds({.seeds = 10}, [] {
    const auto recorder = std::make_shared<Recorder>();
    flow::empty<int>().subscribe(recorder);
    sleep_for(1ms);
    EXPECT_EQ(recorder->log, "subscribe complete");
  });
}

TEST(Subscribe, AHundredItemsReachASubscriberWithRoomForSixteen) {
  for_seeds({.seeds = 20}, [] {
    EXPECT_EQ(flow::from(numbers(100).publisher(), 16).throttle(1, 1ms).to_vector(),
              numbers(100).to_vector());
  });
}

TEST(Subscribe, CancelReachesASourceThatIsWaiting) {
  for_seeds({.seeds = 20}, [] {
    SourceCounts counts;
    const auto recorder = std::make_shared<Recorder>(1);
    counts.watch(silence()).hop().subscribe(recorder);
    sleep_for(1ms);
    EXPECT_EQ(counts.running, 1);
    spawn_on(1, [&] { recorder->subscription->cancel(); }).get();
    sleep_for(1ms);
    EXPECT_EQ(counts.running, 0);
    EXPECT_EQ(recorder->log, "subscribe");
  });
}

Flow<int> through_plain_stages(const Channel<int>& channel) {
  const Flow<int> items = flow::deferred([channel] { return flow::from(channel); });
  return items.map([](int item) { return item; }).retry().timeout(1s).take(100);
}

TEST(Subscribe, TakesFromAChannelOnlyWhatWasRequested) {
  for_seeds({.seeds = 10}, [] {
    const Channel<int> channel(8);
    for (const int item : {1, 2, 3}) channel.send(item);
    const auto recorder = std::make_shared<Recorder>(1);
    through_plain_stages(channel).subscribe(recorder);
    sleep_for(1min);
    recorder->subscription->cancel();
    channel.close();
    EXPECT_EQ(recorder->log, "subscribe 1");
    EXPECT_EQ(transcript(flow::from(channel)), "2 3");
  });
}

TEST(Subscribe, AChannelsEndNeedsNoDemandAndItsSilenceTimesOut) {
  for_seeds({.seeds = 10}, [] {
    const Channel<int> channel(8);
    const auto idle = std::make_shared<Recorder>();
    const auto eager = std::make_shared<Recorder>(1);
    for (const auto& recorder : {idle, eager}) through_plain_stages(channel).subscribe(recorder);
    sleep_for(1min);
    channel.close();
    sleep_for(1ms);
    EXPECT_EQ(idle->log, "subscribe complete");
    EXPECT_EQ(eager->log, "subscribe timed out");
  });
}

TEST(Subscribe, AnItemThatRacesWithCancelIsDeliveredOrStaysInTheChannel) {
  for_seeds({.seeds = 20}, [] {
    const Channel<int> channel(8);
    const auto recorder = std::make_shared<Recorder>(1);
    flow::from(channel).subscribe(recorder);
    sleep_for(1ms);
    channel.send(7);
    recorder->subscription->cancel();
    sleep_for(1ms);
    EXPECT_EQ(recorder->log, channel.size() == 0 ? "subscribe 7" : "subscribe");
  });
}

TEST(Subscribe, TheEndOfTheRuntimeIsSignalled) {
  const auto recorder = std::make_shared<Recorder>(1);
  in_order([&] { numbers().subscribe(recorder); });
  EXPECT_EQ(recorder->log, std::string("subscribe 0 ") + flow::Aborted().what());
  recorder->subscription->request(1);
  recorder->subscription->cancel();
}

TEST(Subscribe, OffALoopIsAnErrorSignal) {
  const auto recorder = std::make_shared<Recorder>(1);
  numbers().subscribe(recorder);
  EXPECT_PRED2(contains, recorder->log, "subscribing to a flow");
}

TEST(Subscribe, rule_2_13_a_signal_that_throws_cancels_and_is_reported) {
  struct Thrower : Recorder {
    using Recorder::Recorder;
    void on_next(int /*item*/) override { throw std::runtime_error("bad subscriber"); }
  };
  const Reports reports;
  const auto thrower = std::make_shared<Thrower>(10);
  SourceCounts counts;
  in_order([&] { counts.watch().retry().subscribe(thrower); });
  EXPECT_EQ(thrower->log, "subscribe");
  EXPECT_EQ(counts.items, 1);
  EXPECT_EQ(reports.lines(), std::vector<std::string>{"subscriber: bad subscriber"});
}

TEST(FromPublisher, rule_2_08_items_may_come_after_cancel) {
  in_order([] {
    const auto ledger = std::make_shared<Ledger>();
    std::shared_ptr<Subscriber<int>> kept;
    const Flow<int> items = scripted([&](const auto& subscriber) {
      kept = subscriber;
      kept->on_subscribe(ledger);
    });
    EXPECT_EQ(transcript(items.timeout(1ms)), "timed out");
    EXPECT_TRUE(ledger->cancelled);
    for (int item = 0; item < 4; ++item) kept->on_next(item);
    EXPECT_EQ(ledger->requested, 4);
  });
}

TEST(FromPublisher, FailsIfThePublisherFloodsItOrGoesAway) {
  in_order([] {
    const auto ledger = std::make_shared<Ledger>();
    const Flow<int> flood = scripted([&](const auto& subscriber) {
      subscriber->on_subscribe(ledger);
      for (int item = 0; item < 9; ++item) subscriber->on_next(item);
    });
    EXPECT_EQ(transcript(flood), "0 1 2 3 the publisher sent more than was requested (rule 1.1)");
    EXPECT_TRUE(ledger->cancelled);
    EXPECT_THROW(scripted([](const auto&) {}).count(), flow::Aborted);
  });
}

TEST(FromPublisher, TakesSignalsFromAPlainThread) {
  std::jthread thread;
  const Flow<int> items = scripted([&](const auto& subscriber) {
    thread = std::jthread([subscriber] {
      const auto ledger = std::make_shared<Ledger>();
      subscriber->on_subscribe(ledger);
      for (int item = 0; item < 200; ++item) {
        while (ledger->requested == item) std::this_thread::sleep_for(10us);
        subscriber->on_next(item);
      }
      subscriber->on_complete();
    });
  });
  EXPECT_EQ(run({.loops = 1}, [&] { return items.to_vector(); }), numbers(200).to_vector());
}

}  // namespace
}  // namespace weft::test
