// Durable mailboxes.
#include "cluster/book.hpp"
#include "system/scratch.hpp"

namespace weft::test {
namespace {

/// Tells the test of each job, and does as it is told.
struct Worker {
  Channel<int> started;
  Channel<bool> verdicts;

  void handle(const Note& note) const {
    started.send(trace.get() != nullptr ? -note.number : note.number);
    if (!*verdicts.receive()) throw std::runtime_error("not now");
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
    const Channel<bool> verdicts;
    const auto doomed = spawn_actor<Worker>(started, verdicts);
    const Exposure first = net.there.consume<Note>("jobs.eu", doomed, {.prefetch = 1});
    EXPECT_EQ(started.receive(), -1);
    doomed.kill();
    first.join();

    const Exposure second =
        net.there.consume<Note>("jobs.eu", spawn_actor<Worker>(started, verdicts), {.prefetch = 1});
    std::multiset<int> seen;
    for (const bool verdict : {false, true, true}) {
      seen.insert(*started.receive());
      // A handler may take longer than a lease.
      if (seen.size() == 2) sleep_for(1300ms);
      verdicts.send(verdict);
    }
    EXPECT_EQ(std::set(seen.begin(), seen.end()), (std::set{-1, 2}));
    EXPECT_EQ(reports.lines(), Lines{"the consumer of 'jobs.eu': not now"});
    const Peer peer(net.broker);
    eventually([&] { return stored(peer, "weft~~jobs~eu") == 0; });
    EXPECT_FALSE(started.try_receive());
  });
}

TEST(ClusterDurable, BuriesWhatCanNeverBeHandledAndWaitsWhenFull) {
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
    EXPECT_PRED2(contains, dead.lines()[1], "takes no message of type 'Unlisted'");
    EXPECT_EQ(reports.lines().size(), 1);
    EXPECT_PRED2(contains, thrown_by([&] { net.here.durable<Book>("book", {.replicas = 3}); }),
                 "only 1 replicas");

    const Pair without(1s);
    EXPECT_PRED2(contains, thrown_by([&] { without.here.durable<Book>("book"); }), "needs JetStream");
  });
}

}  // namespace
}  // namespace weft::test
