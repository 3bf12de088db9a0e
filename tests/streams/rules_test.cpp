// Every source and operator against every rule.
#include <weft/actor.hpp>
#include <weft/testing/stream_rules.hpp>

#include "flows.hpp"

namespace weft::test {
namespace {

using Items = const Flow<int>&;

int same(int item) { return item; }
Flow<int> just(int item) { return flow::of(item); }

Flow<int> unbatched(const Flow<Ints>& batches) {
  return batches.concat_map([](Ints batch) { return flow::from(std::move(batch)); });
}

/// Makes a flow with the items and the end of the one that it is given.
struct Subject {
  const char* name;
  Flow<int> (*make)(Items);
  std::int64_t max_items = Subscription::unbounded;
};

Flow<int> from_channel(Items items) {
  return flow::deferred([items] {
    const Channel<int> channel(Channel<int>::unbounded);
    items.for_each([&](int item) { channel.send(item); });
    channel.close();
    return flow::from(channel);
  });
}

Flow<int> from_generator(Items items) {
  return flow::generate(
      [items] { return Generator<int>([items](Yield<int>& yield) { items.for_each(yield); }); });
}

Flow<int> from_broadcast(Items items) {
  flow::Broadcast<int> hot(2000);
  try {
    items.for_each([&](int item) { hot.publish(item); });
    hot.complete();
  } catch (const std::exception&) {
    hot.fail(std::current_exception());
  }
  return hot;
}

struct Stock {
  struct Subscribe {};

  explicit Stock(Items its_items) : items(its_items) {}

  Flow<int> handle(Subscribe) const { return items; }
  Ints handle(flow::Demand demand) {
    return items.skip(std::exchange(given, given + demand.count)).take(demand.count).to_vector();
  }

  Flow<int> items;
  std::size_t given = 0;
};

struct Drain {
  void handle(int /*item*/) {}
  void handle(const flow::End& /*end*/) {}
};

const Subject subjects[] = {
    {"range", [](Items in) -> Flow<int> { return flow::range(0, static_cast<int>(in.count())); }},
    {"container", [](Items in) -> Flow<int> { return flow::from(in.to_vector()); }},
    {"generate", from_generator},
    {"channel", from_channel},
    {"create",
     [](Items in) { return flow::create<int>([in](flow::Emitter<int>& emit) { in.for_each(emit); }); }},
    {"interval",
     [](Items in) -> Flow<int> { return flow::interval(1ms).take(in.count()).map([](auto) { return 0; }); }},
    {"future",
     [](Items in) -> Flow<int> { return flow::from(spawn([] { return 0; }).detach()).take(in.count()); }, 1},
    {"mono", [](Items in) -> Flow<int> { return flow::mono([] { return 0; }).take(in.count()); }, 1},
    {"publisher", [](Items in) { return flow::from(in.publisher()); }},
    {"broadcast", from_broadcast},
    {"actor", [](Items in) { return flow::from(spawn_actor<Stock>(in), Stock::Subscribe{}); }},
    {"pull", [](Items in) { return flow::pull(spawn_actor<Stock>(in), 64); }},
    {"map", [](Items in) -> Flow<int> { return in.map(&same); }},
    {"filter",
     [](Items in) -> Flow<int> { return flow::concat(just(-1), in).filter([](int i) { return i >= 0; }); }},
    {"take", [](Items in) -> Flow<int> { return numbers().take(in.count()); }},
    {"take_while",
     [](Items in) -> Flow<int> {
       return flow::concat(in, just(-1)).take_while([](int i) { return i >= 0; });
     }},
    {"skip", [](Items in) -> Flow<int> { return flow::concat(numbers(3), in).skip(3); }},
    {"scan", [](Items in) -> Flow<int> { return in.scan(0, std::plus<>()); }},
    {"concat", [](Items in) { return flow::concat(flow::empty<int>(), in); }},
    {"concat_map", [](Items in) -> Flow<int> { return in.concat_map(&just); }},
    {"merge", [](Items in) { return flow::merge(in, flow::empty<int>()); }},
    {"zip",
     [](Items in) -> Flow<int> {
       return flow::zip(in, numbers()).map([](auto pair) { return pair.first; });
     }},
    {"flat_map", [](Items in) { return in.flat_map(&just, 4); }},
    {"group_by",
     [](Items in) {
       return in.group_by([](int i) { return i % 3; }).flat_map([](const auto& group) {
         return group.items;
       });
     }},
    {"buffer", [](Items in) { return unbatched(in.buffer(4)); }},
    {"timed_buffer", [](Items in) { return unbatched(in.buffer(4, 1ms)); }},
    {"throttle", [](Items in) { return in.throttle(10, 1ms); }},
    {"throttle_first", [](Items in) { return in.throttle(1, 1ms).throttle_first(100us); }},
    {"debounce", [](Items in) { return in.concat_map([](int) { return at_times({1}); }).debounce(100us); },
     100},
    {"timeout", [](Items in) { return in.timeout(1ms); }},
    {"retry", [](Items in) { return in.retry(); }},
    {"recover",
     [](Items in) { return failing_after(0).recover([in](const std::exception&) { return in; }); }},
    {"hop", [](Items in) -> Flow<int> { return in.hop({.capacity = 16}); }},
    {"prefetch", [](Items in) { return in.prefetch(); }},
    {"map_concurrent", [](Items in) { return in.map_concurrent(&same, 4); }},
    {"map_parallel", [](Items in) { return in.map_parallel(&same, 4); }, 200},
    {"share", [](Items in) -> Flow<int> { return in.share(); }},
    {"replay", [](Items in) -> Flow<int> { return in.replay(8); }},
};

std::vector<testing::Rule> rules_for(const Subject& subject) {
  return testing::publisher_rules(
      [&](std::int64_t count) { return subject.make(numbers(static_cast<int>(count))).publisher(); },
      [&] { return flow::deferred([&] { return subject.make(failing_after(2)); }).publisher(); },
      {.max_items = subject.max_items});
}

class RuleTest : public ::testing::Test {
 public:
  explicit RuleTest(testing::Rule rule) : rule_(std::move(rule)) {}
  void TestBody() override { for_seeds({.seeds = sanitized ? 1 : 3}, rule_.check); }

 private:
  testing::Rule rule_;
};

void add_tests(const std::string& suite, const std::vector<testing::Rule>& rules) {
  for (const testing::Rule& rule : rules) {
    ::testing::RegisterTest(("Rules_" + suite).c_str(), rule.name.c_str(), nullptr, nullptr, __FILE__,
                            __LINE__, [rule] { return new RuleTest(rule); });
  }
}

/// The subscriber that `flow::from` gives to a publisher.
std::shared_ptr<Subscriber<int>> subscriber_of_a_flow() {
  struct Catcher : Publisher<int> {
    void subscribe(std::shared_ptr<Subscriber<int>> subscriber) override {
      caught.send(std::move(subscriber));
    }
    Channel<std::shared_ptr<Subscriber<int>>> caught{1};
  };
  const auto catcher = std::make_shared<Catcher>();
  spawn([catcher] { transcript(flow::from(catcher)); }).detach();
  return *catcher->caught.receive();
}

[[maybe_unused]] const bool registered = [] {
  for (const Subject& subject : subjects) add_tests(subject.name, rules_for(subject));
  add_tests("subscriber", testing::subscriber_rules(subscriber_of_a_flow, [](std::int64_t) { return 0; }));
  const auto mailbox = [] { return flow::subscriber<int>(spawn_actor<Drain>()); };
  add_tests("mailbox", testing::subscriber_rules(mailbox, [](std::int64_t) { return 0; }));
  return true;
}();

TEST(Rules, HoldOnRealThreads) {
  const auto make = [](std::int64_t count) {
    return flow::from(numbers(static_cast<int>(count)).hop().publisher()).hop().publisher();
  };
  for (const testing::Rule& rule : testing::publisher_rules(make, nullptr, {.patience = 60s, .quiet = 2ms})) {
    EXPECT_EQ(thrown_by([&] { run({.loops = 2}, rule.check); }), "nothing thrown") << rule.name;
  }
}

}  // namespace
}  // namespace weft::test
