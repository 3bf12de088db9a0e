#include <weft/actor.hpp>

#include "flows.hpp"

namespace weft::test {
namespace {

const ContextKey<int> offset;

struct Log {};

/// Takes a millisecond for each item.
struct Scribe {
  void handle(int item) {
    sleep_for(1ms);
    log += std::to_string(item + (offset.get() != nullptr ? *offset.get() : 0)) + " ";
  }
  void handle(const flow::End& end) { log += end.error ? describe(end.error) : "end"; }
  std::string handle(Log) const { return log; }

  std::string log;
};

TEST(MailboxAsSubscriber, GetsEveryItemAndThenTheEndInTheSubscribersContext) {
  for_seeds({.seeds = 20}, [] {
    const auto small = spawn_actor<Scribe>(ActorOptions{.capacity = 16});
    const auto other = spawn_actor<Scribe>(ActorOptions{.capacity = 1});
    numbers(100).subscribe(flow::subscriber<int>(small));
    offset.with(10, [&] { failing_after(3).subscribe(flow::subscriber<int>(other)); });
    sleep_for(1s);
    EXPECT_EQ(small.ask(Log{}), transcript(numbers(100)) + " end");
    EXPECT_EQ(other.ask(Log{}), "10 11 12 boom");
  });
}

TEST(MailboxAsSubscriber, ItsRoomIsTheDemand) {
  struct Frugal {
    explicit Frugal(int& its_count) : count(its_count) { this_actor::request(5); }
    void handle(int /*item*/) { ++count; }
    void handle(const flow::End& /*end*/) {}
    int& count;
  };
  for_seeds({.seeds = 20}, [] {
    SourceCounts counts;
    int count = 0;
    const auto actor = spawn_actor<Frugal>(ActorOptions{.manual_demand = true}, std::ref(count));
    counts.watch().subscribe(flow::subscriber<int>(actor, 1));
    sleep_for(1s);
    EXPECT_EQ(count, 5);
    EXPECT_LE(counts.items, 5 + 2);
    actor.kill();
    sleep_for(1s);
    EXPECT_EQ(counts.running, 0);
  });
}

TEST(MailboxAsSubscriber, StoppingTheActorCancelsASilentSource) {
  for_seeds({.seeds = 20}, [] {
    SourceCounts counts;
    const auto actor = spawn_actor<Scribe>();
    counts.watch(silence()).subscribe(flow::subscriber<int>(actor));
    sleep_for(1s);
    EXPECT_EQ(counts.running, 1);
    actor.stop();
    sleep_for(1s);
    EXPECT_EQ(counts.running, 0);
  });
}

const auto quietly = [](const AnyActor& /*child*/, const std::exception_ptr& /*error*/) {};

/// Each of its objects subscribes. A negative item is a failure, and the end is noted as `ended`.
struct Consumer {
  static constexpr int ended = 1'000'000;
  struct Count {};
  using Subscribe = std::function<void(const ActorRef<Consumer>&)>;

  void on_start() const { subscribe(self(this)); }
  void handle(int item) const {
    if (item < 0) throw std::runtime_error("negative");
    seen->push_back(item);
  }
  void handle(const flow::End& end) const { seen->push_back(end.error ? -ended : ended); }
  std::size_t handle(Count) const { return seen->size(); }

  Ints* seen;
  Subscribe subscribe;
};

void expect_a_backlog_to_survive_restarts(std::size_t capacity, std::size_t prefetch, Delay backoff) {
  Ints seen;
  const Channel<int> backlog(4);
  const Supervisor supervisor(
      {.max_restarts = 100, .backoff = backoff, .max_backoff = backoff, .on_failure = quietly});
  const Consumer::Subscribe subscribe = [&](const ActorRef<Consumer>& actor) {
    flow::from(backlog).subscribe(flow::subscriber<int>(actor, prefetch));
  };
  const auto consumer = supervisor.spawn<Consumer>({.capacity = capacity}, &seen, subscribe);
  const Ints items = numbers(120).to_vector();
  spawn_on(1, [&] {
    for (const int item : items) {
      if (item < 60 && item % 20 < 3) backlog.send(-1);
      backlog.send(item);
    }
  }).get();
  while (consumer.ask(Consumer::Count{}) < items.size()) sleep_for(1ms);
  EXPECT_EQ(seen, items);
  backlog.close();
  while (consumer.ask(Consumer::Count{}) == items.size()) sleep_for(1ms);
  supervisor.stop();
  supervisor.join();
  EXPECT_EQ(seen.size(), items.size() + 1);
  EXPECT_EQ(seen.back(), Consumer::ended);
}

TEST(MailboxAsSubscriber, ARestartLosesNoItemAndKeepsTheirOrder) {
  for_seeds({.seeds = 100}, [] {
    expect_a_backlog_to_survive_restarts(1 + testing::random(8), 1 + testing::random(16),
                                         testing::random(2) * 1ms);
  });
  run({.loops = 2}, [] { expect_a_backlog_to_survive_restarts(2, 16, 0ms); });
}

TEST(MailboxAsSubscriber, ANewObjectGetsNoEndOfAnOldOnesStream) {
  for_seeds({.seeds = 30}, [] {
    Ints seen;
    int lives = 0;
    const Consumer::Subscribe subscribe = [&](const ActorRef<Consumer>& actor) {
      flow::of(++lives == 1 ? -1 : 2, 3).subscribe(flow::subscriber<int>(actor));
      sleep_for(1ms);  // The end is in the mailbox by now.
    };
    const auto consumer = Supervisor({.on_failure = quietly}).spawn<Consumer>(&seen, subscribe);
    sleep_for(1s);
    EXPECT_EQ(seen, (Ints{3, 2, 3, Consumer::ended}));
  });
}

TEST(MailboxAsSubscriber, ARestartCancelsAnOutsidePublisherOnlyIfTheActorHadSubscribed) {
  for_seeds({.seeds = 30}, [] {
    struct Flag final : Subscription {
      void request(std::int64_t /*count*/) noexcept override {}
      void cancel() noexcept override { cancelled = true; }
      bool cancelled = false;
    };
    Ints seen;
    std::vector<std::shared_ptr<Subscriber<int>>> kept;
    std::vector<std::shared_ptr<Flag>> flags;
    const Consumer::Subscribe subscribe = [&](const ActorRef<Consumer>& actor) {
      kept.push_back(flow::subscriber<int>(actor));
      kept.back()->on_subscribe(flags.emplace_back(std::make_shared<Flag>()));
    };
    const auto consumer = Supervisor({.on_failure = quietly}).spawn<Consumer>(&seen, subscribe);
    sleep_for(1ms);
    subscribe(consumer);
    consumer.send(-1);
    sleep_for(1s);
    ASSERT_EQ(flags.size(), 3);
    EXPECT_TRUE(flags[0]->cancelled);
    EXPECT_FALSE(flags[1]->cancelled);
    for (const int index : {0, 1, 2}) kept[index]->on_next(index), sleep_for(1ms);
    EXPECT_EQ(seen, (Ints{1, 2}));
    consumer.stop();
    consumer.join();
  });
}

/// Runs a flow whose stages, in tasks, send to or ask the actor itself.
struct Echo {
  using Stage = Flow<int> (*)(const Flow<int>&);
  struct Run {
    Stage stage;
    bool asks;
  };

  std::string handle(Run run) {
    return transcript(run.stage(numbers(5).map([me = self(this), run](int item) {
      run.asks ? me.ask(item) : me.send(item);
      return item;
    })));
  }
  void handle(int /*item*/) {}
};

TEST(FlowInAHandler, IsSeenByTheDeadlockDetector) {
  using In = const Flow<int>&;
  static constexpr auto groups = [](In in) { return in.group_by([](int) { return 0; }); };
  static constexpr auto items = [](const flow::Group<int, int>& group) { return group.items; };
  static const Echo::Stage stages[] = {
      [](In in) { return in.prefetch().prefetch(1); },
      [](In in) { return flow::merge(in); },
      [](In in) -> Flow<int> { return numbers(2).flat_map([in](int) { return in.take(5); }, 2).take(5); },
      [](In in) -> Flow<int> { return flow::zip(numbers(), in).map(&std::pair<int, int>::second); },
      [](In in) { return in.map_concurrent([](int item) { return item; }, 2); },
      [](In in) { return groups(in).flat_map(items, 1); },
      [](In in) -> Flow<int> { return groups(in).concat_map(items); },
  };
  const Reports second_failures;
  for_seeds({.seeds = 10}, [] {
    for (const Echo::Stage stage : stages) {
      const auto echo = spawn_actor<Echo>(ActorOptions{.capacity = 2});
      const auto run = [&](bool asks) {
        return with_timeout(1min, [&] { return echo.ask(Echo::Run{stage, asks}); });
      };
      EXPECT_EQ(run(false).size(), transcript(numbers(5)).size());
      EXPECT_PRED2(contains, run(true), "deadlock");
    }
  });
}

TEST(ActorAsPublisher, ItsBroadcastEndsWithIt) {
  struct Relay {
    void handle(int item) const { items.publish(item); }
    flow::Broadcast<int> handle(Log) const { return items; }
    flow::Broadcast<int> items;
  };
  for_seeds({.seeds = 20}, [] {
    const auto relay = spawn_actor<Relay>();
    const auto reader = spawn_on(1, [&] { return transcript(flow::from(relay, Log{})); });
    sleep_for(1ms);
    for (const int item : {1, 2}) relay.send(item);
    relay.stop();
    EXPECT_EQ(reader.get(), std::string("1 2 ") + flow::Aborted().what());
    EXPECT_THROW(flow::from(relay, Log{}).count(), ActorStopped);
  });
}

TEST(ActorAsPublisher, WorksOnDemandInTheReadersContext) {
  struct Counter {
    Ints handle(flow::Demand demand) {
      Ints items;
      while (items.size() < demand.count) items.push_back(*offset.get() + next++);
      return items;
    }
    int handle(Log) const { return next; }
    int next = 0;
  };
  for_seeds({.seeds = 20}, [] {
    const auto counter = spawn_actor<Counter>();
    EXPECT_EQ(offset.with(10, [&] { return transcript(flow::pull(counter, 2).take(3)); }), "10 11 12");
    EXPECT_EQ(counter.ask(Log{}), 4);
  });
}

TEST(ActorAsPublisher, SeesThatTheReaderHasGone) {
  struct Tardy {
    void handle(flow::Demand /*demand*/, Reply<Ints> given) { reply = std::move(given); }
    bool handle(Log) { return reply.set_value(Ints{1}); }
    Reply<Ints> reply;
  };
  in_order([] {
    const auto tardy = spawn_actor<Tardy>();
    EXPECT_EQ(transcript(flow::pull(tardy).timeout(1s)), "timed out");
    EXPECT_FALSE(tardy.ask(Log{}));
  });
}

TEST(ActorAsPublisher, ALongReplyLetsOtherTasksRun) {
  struct Generous {
    static Ints handle(flow::Demand demand) { return Ints(demand.count); }
  };
  in_order([] {
    constexpr std::size_t batch = 200'000;
    Task<> other;
    const auto until_it_has_run = [&](int /*item*/) {
      if (!other.valid()) other = spawn([] {});
      return !other.done();
    };
    EXPECT_LT(flow::pull(spawn_actor<Generous>(), batch).take_while(until_it_has_run).count(), batch / 2);
  });
}

}  // namespace
}  // namespace weft::test
