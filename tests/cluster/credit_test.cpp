// Links whose other end loses frames, dies or freezes.
#include "cluster/book.hpp"
#include "cluster/relay.hpp"

namespace weft::test {
namespace {

/// Plays a sender by hand.
struct Scripted : Peer {
  explicit Scripted(const Broker& broker) : Peer(broker) {
    publish("weft.v1.find.book", "peer.0", R"({"kind":"find"})");
    exposure = next().from;
  }

  /// Each body has 13 bytes.
  static std::string position(int sent) {
    return R"("sent":)" + std::to_string(sent) + R"(,"sent_bytes":)" + std::to_string(13 * sent);
  }

  void note(const std::string& link, int sent) const {
    publish(exposure, link,
            R"({"kind":"send","type":"Note",)" + position(sent) + "}\n{\"number\":" + std::to_string(sent) +
                "}\n");
  }

  /// A field of the grant, or zero.
  int probe(const std::string& link, int sent, const char* field) const {
    publish(exposure, link, R"({"kind":"probe",)" + position(sent) + "}");
    const std::optional<json::Value> value = json::parse(next().payload).find(field);
    return value ? value->as<int>() : 0;
  }

  std::string exposure;
};

TEST(Cluster, LostFramesReturnTheirCreditAndLateOnesBecomeDeadLetters) {
  on_loops([] {
    const Pair net;
    const DeadLetters dead;
    const auto actor = spawn_actor<Book>();
    const Exposure exposure = expose(net.there, actor);
    const Scripted peer(net.broker);
    const double lost = metric("lost_total");
    EXPECT_EQ(peer.probe("peer.1", 0, "window"), 4096);
    for (const int sent : {0, 3, 1, 3, 4}) peer.note("peer.1", sent);
    eventually([&] { return peer.probe("peer.1", 7, "done") == 7; });
    EXPECT_EQ(metric("lost_total") - lost, 4);

    EXPECT_EQ(peer.probe("peer.2", 0, "window"), 4096);
    peer.note("peer.1", 7);
    peer.publish(peer.exposure, "peer.2", R"({"kind":"probe","last":true})");
    peer.next();
    EXPECT_EQ(actor.ask(Notes{}), (std::vector{0, 3, 4}));
    eventually([&] { return dead.lines().size() == 3; });
    EXPECT_TRUE(contains(dead.lines()[0], "came after later messages"));
  });
}

TEST(Cluster, CreditHeldByADeadSenderComesBack) {
  on_loops([] {
    const Pair net(1s);
    const Exposure exposure = expose(net.there, spawn_actor<Book>(), {.window = {.messages = 100}});
    const Scripted peer(net.broker);
    eventually([&] {
      return peer.probe("peer.dead.1", 0, "window") > 0 && peer.probe("peer.live.1", 0, "window") == 50;
    });
    eventually([&] { return peer.probe("peer.live.1", 0, "window") == 100; });
  });
}

TEST(Cluster, SendersThatComeAndGoCannotFillMemory) {
  on_loops([] {
    const Pair net(1s);
    const DeadLetters dead;
    const auto actor = spawn_actor<Book>({.manual_demand = true});
    const Exposure exposure = expose(net.there, actor, {.window = {.messages = 4}});
    const Scripted peer(net.broker);
    for (int sent = 0; sent < 5; ++sent) peer.note("peer.1", sent);
    EXPECT_EQ(peer.probe("peer.2", 0, "window"), 4);
    for (int sent = 0; sent < 4; ++sent) peer.note("peer.2", sent);
    EXPECT_EQ(peer.probe("peer.3", 0, "window"), 0);
    eventually([&] { return dead.lines().size() == 1; });
    EXPECT_TRUE(contains(dead.lines()[0], "had no credit"));
    actor.kill();
    exposure.join();
    EXPECT_EQ(dead.lines().size(), 9);
  });
}

TEST(Cluster, AnAskOfAPeerThatDiesOrFreezesEnds) {
  on_loops([] {
    const Pair net(2s);
    for (const bool dies : {true, false}) {
      const std::string name = dies ? "dies" : "freezes";
      std::optional<Peer> peer(net.broker);
      peer->subscribe("weft.v1.find." + name);
      const Task<std::string> ask = spawn([&] { return net.here.remote<Book>(name).ask(Act{}); });
      for (Peer::Message message; !contains(message.payload, R"("ask")");) {
        message = peer->next();
        const char* const answer = contains(message.payload, "find")
                                       ? R"({"kind":"offer"})"
                                       : R"({"kind":"grant","window":1,"window_bytes":1})";
        peer->publish(message.from, "peer.1", answer);
      }
      if (dies) peer.reset();
      try {
        ask.get();
        ADD_FAILURE();
      } catch (const NoResponder& error) {
        EXPECT_TRUE(error.sent);
      }
    }
  });
}

/// Its replies have 1,000 bytes.
struct Talker {
  int asked = 0;

  std::string handle(Notes) {
    ++asked;
    return std::string(998, 'x');
  }
  int handle(Hold) const { return asked; }
};

TEST(Cluster, RepliesWaitForTheAskersWindowAndLostOnesReturnTheirCredit) {
  on_loops([] {
    const Pair net;
    const auto actor = spawn_actor<Talker>();
    const Exposure exposure = net.there.expose<Notes>("book", actor);
    const Scripted peer(net.broker);
    int replies = 0;
    const auto next = [&] {
      const std::string payload = peer.next().payload;
      const json::Value head = json::parse(payload.substr(0, payload.find('\n')));
      replies += head["kind"] == "reply";
      return head;
    };
    const auto probe = [&](int sent, int done_bytes) {
      peer.publish(
          peer.exposure, "peer.1",
          std::string(json::write(json::Object{
              {"kind", "probe"}, {"sent", sent}, {"done_bytes", done_bytes}, {"window_bytes", 2000}})));
      json::Value head = next();
      while (head["kind"] != "grant") head = next();
      return head;
    };
    probe(0, 0);
    for (int sent = 0; sent < 4; ++sent) {
      peer.publish(peer.exposure, "peer.1",
                   std::string(json::write(
                       json::Object{{"kind", "ask"}, {"type", "Notes"}, {"id", sent}, {"sent", sent}})));
    }
    eventually([&] { return actor.ask(Hold{}) == 4 && !probe(4, 0).contains("window"); });
    const int total = probe(4, 0)["sent_bytes"].as<int>();
    EXPECT_EQ(total, 2000);
    EXPECT_EQ(replies, 2);
    eventually([&] { return probe(4, total).contains("window") && replies == 4; });
    peer.publish(peer.exposure, "peer.1", R"({"kind":"probe","sent":4,"last":true})");
  });
}

struct Verbose {
  Channel<int> handled;

  std::string handle(const Note& note) const {
    handled.send(note.number);
    return std::string(500'000, 'x');
  }
};

TEST(Cluster, CallsAreRefusedWhileTheirRepliesPileUp) {
  on_loops([] {
    const Pair net(60s);
    Relay relay(net.broker);
    const Node distant({.brokers = {relay.url()}, .lease = 60s});
    const Channel<int> handled(200);
    const Exposure exposure = distant.expose<Note>("verbose", spawn_actor<Verbose>(handled));
    const Peer peer(net.broker);
    relay.hold_upstream(true);
    int calls = 0;
    const auto call_one_by_one = [&] {
      while (calls < 150) {
        ++calls;
        peer.publish("weft.v1.call.verbose", "peer.1", "{\"type\":\"Note\"}\n{\"number\":0}");
        with_timeout(3s, [&] { handled.receive(); });
        sleep_for(10ms);
      }
    };
    EXPECT_THROW(call_one_by_one(), TimedOut);
    relay.hold_upstream(false);
    int refused = 0;
    for (; calls > 0; --calls) refused += contains(peer.next().payload, R"("code":"busy")");
    EXPECT_EQ(refused, 1);
  });
}

TEST(Cluster, LargeRepliesAllArriveThroughASmallWindow) {
  on_loops([] {
    // No heartbeat comes in time to help.
    const Pair net(1h);
    const Exposure exposure =
        expose(net.there, spawn_actor<Book>(std::string(50'000, 'x')), {.window = {.bytes = 60'000}});
    const Remote<Book> book = net.here.remote<Book>("book");
    scope([&](Scope& asks) {
      for (int i = 0; i < 100; ++i) asks.spawn([&] { EXPECT_EQ(book.ask(Act{}).size(), 50'000); });
    });
  });
}

TEST(Cluster, APeerWhoseGrantsAreStuckBehindItsRepliesIsAlive) {
  on_loops([] {
    const Pair net(1s);
    const Peer peer(net.broker);
    peer.subscribe("weft.v1.find.book");
    const Task<std::string> ask = spawn([&] { return net.here.remote<Book>("book").ask(Act{}); });
    Peer::Message message;
    while (!contains(message.payload, R"("ask")")) {
      message = peer.next();
      const bool finds = contains(message.payload, "find");
      peer.publish(message.from, "peer.1",
                   finds ? R"({"kind":"offer"})" : R"({"kind":"grant","window":1,"window_bytes":1})");
    }
    // Each probe is a heartbeat, and a lease has ten.
    for (int probes = 0; probes < 13 && !ask.done();) {
      if (!contains(peer.next().payload, "probe")) continue;
      ++probes;
      peer.publish(message.from, "", "{\"kind\":\"reply\",\"id\":99}\n\"earlier\"");
    }
    peer.publish(message.from, "", "{\"kind\":\"reply\",\"id\":1}\n\"late\"");
    EXPECT_EQ(ask.get(), "late");
  });
}

}  // namespace
}  // namespace weft::test
