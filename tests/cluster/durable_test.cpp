// Durable mailboxes.
#include "cluster/book.hpp"
#include "cluster/relay.hpp"
#include "system/scratch.hpp"

namespace weft::test {
namespace {

/// Tells the test of each job, and does as it is told.
struct Worker {
  Channel<int> started;
  Channel<bool> outcomes;

  void handle(const Note& note) const {
    started.send(trace.get() != nullptr ? -note.number : note.number);
    if (!*outcomes.receive()) throw std::runtime_error("not now");
  }
};

TEST(ClusterDurable, AMessageStaysUntilItsHandlerHasReturned) {
  on_loops([] {
    const Scratch folder;
    Pair net(1s, {"-js", "-sd", folder.path()});
    const Reports reports;
    const auto jobs = net.here.durable<Worker>("jobs.eu");
    trace.with("t", [&] { jobs.send(Note{1}); });
    net.broker.kill();
    const Task<> during_outage = spawn([&] { jobs.send(Note{2}); });
    net.broker.start();
    during_outage.get();

    const Channel<int> started;
    const Channel<bool> outcomes;
    const auto doomed = spawn_actor<Worker>(started, outcomes);
    const Exposure first = net.there.consume<Note>("jobs.eu", doomed, {.prefetch = 1});
    EXPECT_EQ(started.receive(), -1);
    doomed.kill();
    first.join();

    const Exposure second =
        net.there.consume<Note>("jobs.eu", spawn_actor<Worker>(started, outcomes), {.prefetch = 1});
    std::multiset<int> seen;
    for (const bool succeeds : {false, true, true}) {
      seen.insert(*started.receive());
      // A handler may take longer than a lease.
      if (seen.size() == 2) sleep_for(1300ms);
      outcomes.send(succeeds);
    }
    EXPECT_EQ(std::set(seen.begin(), seen.end()), (std::set{-1, 2}));
    EXPECT_EQ(reports.lines(), Lines{"the consumer of 'jobs.eu': not now"});
    const Peer peer(net.broker);
    eventually([&] { return stored(peer, "weft~~jobs~eu") == 0; });
    EXPECT_FALSE(started.try_receive());
  });
}

TEST(ClusterDurable, WhatCanNeverBeHandledBecomesADeadLetterAndSendersWaitWhenFull) {
  on_loops([] {
    const Scratch folder;
    const Pair net(3s, {"-js", "-sd", folder.path()});
    const Reports reports;
    const DeadLetters dead;
    const auto books = net.here.durable<Book>("book", {.max_bytes = 2000});
    const Peer peer(net.broker);
    peer.publish("weft.v1.keep.book", "peer.1", "{\"type\":\"Note\"}\n{\"number\":[]}");
    peer.next();
    books.send(Unlisted{});
    books.send(Note{0, std::string(1200, 'x')});
    const Task<> waiting = spawn([&] { books.send(Note{1, std::string(1200, 'x')}); });
    sleep_for(100ms);
    EXPECT_FALSE(waiting.done());

    const auto actor = spawn_actor<Book>();
    const Exposure exposure = net.there.consume<Note>("book", actor, {.max_attempts = 2});
    waiting.get();
    eventually([&] { return stored(peer, "weft~~book") == 0; });
    EXPECT_EQ(actor.ask(Notes{}), up_to(2));
    ASSERT_EQ(dead.lines().size(), 2);
    EXPECT_PRED2(contains, dead.lines()[0], "number: expected");
    EXPECT_PRED2(contains, dead.lines()[1], "takes no message of type 'weft::test::Unlisted'");
    EXPECT_EQ(reports.lines().size(), 1);
    EXPECT_PRED2(contains, thrown_by([&] { net.here.durable<Book>("book", {.replicas = 3}); }),
                 "only 1 replicas");

    const Pair without(1s);
    EXPECT_PRED2(contains, thrown_by([&] { without.here.durable<Book>("book"); }), "needs JetStream");
  });
}

/// Never returns from the note numbered zero, so that the test can end its node as a crash would.
struct Fragile {
  Channel<int> started;

  void handle(const Note& note) const {
    started.send(note.number);
    if (note.number == 0) sleep_until(never);
  }
};

/// The first of 21 messages kills each process that handles it.
void expect_one_dead_letter(const cluster::ConsumeOptions& options, int expected_crashes) {
  on_loops([&] {
    const Scratch folder;
    const Pair net(2s, {"-js", "-sd", folder.path()});
    const DeadLetters dead;
    const auto jobs = net.here.durable<Fragile>("jobs");
    for (int i = 0; i <= 20; ++i) jobs.send(Note{i});

    const Peer peer(net.broker);
    std::set<int> handled;
    int crashes = 0;
    while (stored(peer, "weft~~jobs") > 0 && crashes <= expected_crashes) {
      const Channel<int> started(100);
      const auto actor = spawn_actor<Fragile>(started);
      std::optional<Node> node(net.options);
      const Exposure consumer = node->consume<Note>("jobs", actor, options);
      eventually([&] {
        // Asked first: more messages are handled while the broker answers.
        const bool is_empty = stored(peer, "weft~~jobs") == 0;
        while (const std::optional<int> number = started.try_receive()) {
          if (*number == 0) return ++crashes > 0;
          handled.insert(*number);
        }
        return is_empty;
      });
      node.reset();
      actor.kill();
    }
    EXPECT_EQ(crashes, expected_crashes);
    ASSERT_EQ(dead.lines().size(), 1);
    EXPECT_PRED2(contains, dead.lines()[0], R"({"number":0,"text":null}: a process has died)");
    EXPECT_EQ(handled.size(), 20);
    eventually([&] { return stored(peer, "weft~~jobs~~attempts") == 0; });

    const auto reader = spawn_actor<Book>();
    const Exposure kept = net.there.consume<Note>("jobs.dead-letters", reader);
    eventually([&] { return stored(peer, "weft~~jobs~dead-letters") == 0; });
    EXPECT_EQ(reader.ask(Notes{}), std::vector{0});
  });
}

TEST(ClusterDurable, AMessageThatKillsItsProcessBecomesADeadLetterAndItsNeighboursDoNot) {
  expect_one_dead_letter({.max_attempts = 2}, 2);
}

TEST(ClusterDurable, ByDefaultAMessageKillsFiveProcessesAtMost) { expect_one_dead_letter({}, 5); }

/// Fails each note six times. It then replies only to several at once, as a writer of batches does.
struct Batching {
  std::map<int, int> attempts{};
  std::vector<Reply<void>> batch{};

  void handle(const Note& note, Reply<void> reply) {
    if (++attempts[note.number] <= 6) throw std::runtime_error("the database is away");
    batch.push_back(std::move(reply));
    if (batch.size() < 3) return;
    for (Reply<void>& each : std::exchange(batch, {})) each.set_value();
  }
};

TEST(ClusterDurable, ByDefaultAMessageWhoseHandlerThrowsIsNeitherGivenUpNorRunAlone) {
  on_loops([] {
    const Scratch folder;
    const Pair net(1s, {"-js", "-sd", folder.path()});
    const Reports reports;
    const DeadLetters dead;
    const auto jobs = net.here.durable<Batching>("jobs");
    for (int i = 0; i < 3; ++i) jobs.send(Note{i});
    const Exposure consumer = net.there.consume<Note>("jobs", spawn_actor<Batching>());
    const Peer peer(net.broker);
    eventually([&] { return stored(peer, "weft~~jobs") == 0; });
    EXPECT_EQ(dead.lines(), Lines{});
    EXPECT_EQ(reports.lines().size(), 18);
    eventually([&] { return stored(peer, "weft~~jobs~~attempts") == 0; });
  });
}

TEST(ClusterDurable, SendsBehindASlowConnectionAreNotRepeated) {
  on_loops([] {
    const Scratch folder;
    const Pair net(2s, {"-js", "-sd", folder.path()});
    Relay relay(net.broker);
    const Node distant({.brokers = {relay.url()}, .timeout = 20s, .lease = 2s});
    const auto books = distant.durable<Book>("book");
    relay.limit_upstream(1'000'000);
    scope([&](Scope& senders) {
      for (int i = 0; i < 60; ++i) senders.spawn([&, i] { books.send(Note{i, std::string(50'000, 'x')}); });
    });
    EXPECT_EQ(stored(Peer(net.broker), "weft~~book"), 60);
    EXPECT_LT(relay.bytes_upstream(), 3'300'000);
  });
}

TEST(ClusterDurable, SendsThatTimeOutBehindAFullSocketDoNotPileUp) {
  on_loops([] {
    const Scratch folder;
    const Pair net(60s, {"-js", "-sd", folder.path()});
    Relay relay(net.broker);
    const Node distant({.brokers = {relay.url()}, .lease = 60s});
    const auto books = distant.durable<Book>("book");
    relay.hold_upstream(true);
    // Small enough to be written on the loop, so that the time runs out in the wait for the broker.
    const Note note{0, std::string(60'000, 'x')};
    for (int i = 0; i < 1000; ++i) EXPECT_THROW(with_timeout(2ms, [&] { books.send(note); }), TimedOut);
    relay.hold_upstream(false);
    distant.flush();
    EXPECT_LT(relay.bytes_upstream(), 30'000'000);
  });
}

TEST(ClusterDurable, AConsumerHoldsNoMoreThanItsPrefetchWhileDeliveriesAreOnTheirWay) {
  on_loops([] {
    const Scratch folder;
    const Pair net(4s, {"-js", "-sd", folder.path()});
    const Peer peer(net.broker);
    const auto outstanding = [&](const std::string& name) {
      peer.publish("$JS.API.CONSUMER.INFO.weft~~" + name + ".weft", "peer.1", "");
      return json::parse(peer.next().payload)["num_ack_pending"].as<int>();
    };
    Relay relay(net.broker);
    const Node distant({.brokers = {relay.url()}, .lease = 4s});
    struct Case {
      std::string name;
      cluster::ConsumeOptions options;
      int most;
    };
    for (const auto& [name, options, most] :
         {Case{"few", {.prefetch = 4}, 4},
          Case{"large", {.prefetch = 512, .prefetch_bytes = 4'400'000}, 22}}) {
      const auto books = net.here.durable<Book>(name);
      const auto actor = spawn_actor<Book>({.manual_demand = true});
      const Exposure consumer = distant.consume<Note>(name, actor, options);
      relay.hold(true);
      const TimePoint two_heartbeats_on = now() + 900ms;
      for (int i = 0; i < 30; ++i) books.send(Note{i, std::string(200'000, 'x')});
      sleep_until(two_heartbeats_on);
      EXPECT_LE(outstanding(name), most);
      relay.hold(false);
      eventually([&] { return outstanding(name) > 0; });
      sleep_for(300ms);
      EXPECT_LE(outstanding(name), most);
      actor.kill();
      consumer.join();

      const auto reader = spawn_actor<Book>();
      const Exposure successor = net.there.consume<Note>(name, reader, options);
      eventually([&] { return stored(peer, "weft~~" + name) == 0; });
      const std::vector<int> notes = reader.ask(Notes{});
      EXPECT_EQ(std::set(notes.begin(), notes.end()).size(), 30);
    }
  });
}

TEST(ClusterDurable, MessagesComeInTheOrderInWhichTheyWereStored) {
  on_loops([] {
    const Scratch folder;
    const Pair net(30s, {"-js", "-sd", folder.path()});
    const auto books = net.here.durable<Book>("book");
    for (int i = 0; i < 300; ++i) books.send(Note{i});
    const auto actor = spawn_actor<Book>();
    const Exposure consumer = net.there.consume<Note>("book", actor);
    eventually([&] { return actor.ask(Notes{}).size() == 300; });
    EXPECT_EQ(actor.ask(Notes{}), up_to(300));
  });
}

}  // namespace
}  // namespace weft::test
