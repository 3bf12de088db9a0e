// One source, because most of what it costs to compile is the headers.
#include <csignal>
#include <set>

#include <weft/cluster.hpp>
#include <weft/metrics.hpp>
#include <weft/weft.hpp>

#include "cluster/rig.hpp"
#include "support/certificates.hpp"
#include "system/scratch.hpp"

namespace weft::test {
namespace {

using cluster::Exposure;
using cluster::Node;
using cluster::NodeOptions;
using cluster::NoResponder;
using cluster::Remote;
using cluster::RemoteError;
using Cause = RemoteError::Cause;

struct Note {
  int number = 0;
  std::optional<std::string> text{};
};
BOOST_DESCRIBE_STRUCT(Note, (), (number, text))

struct Notes {};
struct Hold {};
struct Unlisted {};

struct Act {
  std::string how;
};
BOOST_DESCRIBE_STRUCT(Act, (), (how))

const ContextKey<std::string> trace;
const ContextKey<std::string> secret;

struct Book {
  std::string name = "book";
  Channel<int> gate{16};
  std::vector<int> notes{};
  std::vector<Reply<std::string>> kept{};

  std::size_t handle(const Note& note) {
    notes.push_back(note.number);
    return notes.size();
  }
  std::vector<int> handle(Notes) const { return notes; }
  void handle(Hold) const { gate.receive(); }
  void handle(Unlisted) const {}
  void handle(const Act& act, Reply<std::string> reply) {
    if (act.how == "throw") throw std::runtime_error("a \"bad\"\nday");
    if (act.how == "keep") return kept.push_back(std::move(reply));
    if (act.how == "large") return void(reply.set_value(std::string(std::size_t{2} << 20, 'x')));
    if (act.how == "context") {
      return void(reply.set_value((trace.get() != nullptr ? *trace.get() : "none") +
                                  (secret.get() != nullptr ? "!" : "")));
    }
    if (act.how == "deadline")
      return void(reply.set_value(std::to_string((cluster::deadline() - now()) / 1min)));
    reply.set_value(name);
  }
};

Exposure expose(const Node& node, const ActorRef<Book>& book, const cluster::ExposeOptions& options = {}) {
  return node.expose<Note, Notes, Hold, Act>("book", book, options);
}

std::vector<int> up_to(int end) {
  std::vector<int> all;
  all.reserve(end);
  for (int i = 0; i < end; ++i) all.push_back(i);
  return all;
}

std::optional<Cause> cause_of(ext::FunctionRef<void()> body) {
  try {
    body();
  } catch (const RemoteError& error) {
    return error.cause;
  }
  return std::nullopt;
}

/// A broker and two nodes on it.
struct Pair {
  explicit Pair(Delay lease = 30s, std::vector<std::string> arguments = {})
      : broker(std::move(arguments)),
        options{.brokers = {broker.url()}, .context = {{"trace", trace}}, .timeout = 60s, .lease = lease} {}

  Broker broker;
  NodeOptions options;
  Node there{options};
  Node here{options};
};

void on_loops(ext::FunctionRef<void()> body) {
  run({.loops = 2}, [&] { body(); });
}

TEST(Cluster, SendsAndAsksArriveInOrder) {
  on_loops([] {
    const Pair net;
    const Exposure exposure =
        expose(net.there, spawn_actor<Book>({.capacity = 8}), {.window = {.messages = 64}});
    const Remote<Book> book = net.here.remote<Book>("book");
    const double sent = metric("sent_total");
    for (int i = 0; i < 3000; ++i) {
      if (i % 500 != 7) {
        book.send(Note{i});
      } else {
        EXPECT_EQ(book.ask(Note{i}), i + 1);
      }
    }
    EXPECT_EQ(book.ask(Notes{}), up_to(3000));
    EXPECT_EQ(metric("sent_total") - sent, 3001);
    EXPECT_EQ(metric("connections"), 2);

    // Asks that are under way together each get their own answer.
    const Recipient<Note, std::size_t> proxy = book;
    std::vector<Task<std::size_t>> asks;
    asks.reserve(200);
    for (int i = 3000; i < 3200; ++i) asks.push_back(spawn([&, i] { return proxy.ask(Note{i}); }));
    std::set<std::size_t> places;
    for (const auto& ask : asks) places.insert(ask.get());
    EXPECT_EQ(places.size(), 200);

    std::size_t from_thread = 0;
    blocking([&] { from_thread = book.ask(Note{}); });
    EXPECT_EQ(from_thread, 3201);
  });
}

TEST(Cluster, TypesInTurnKeepTheirOrderAndAnUnknownOneHarmsNoOther) {
  on_loops([] {
    const Pair net;
    const DeadLetters dead;
    const Exposure exposure = expose(net.there, spawn_actor<Book>(), {.window = {.bytes = 2000}});
    const Remote<Book> book = net.here.remote<Book>("book");
    for (int i = 0; i < 1000; ++i) {
      book.send(Unlisted{});
      book.send(Note{i});
      book.send(Act{"nothing"});
    }
    EXPECT_EQ(book.ask(Notes{}), up_to(1000));
    EXPECT_EQ(dead.lines(), Lines(1000, "Unlisted {}\n: 'book' takes no message of type 'Unlisted'"));
  });
}

TEST(Cluster, ManySendersKeepTheirOwnOrder) {
  on_loops([] {
    const Pair net;
    const Exposure exposure = expose(net.there, spawn_actor<Book>(), {.window = {.messages = 16}});
    const Remote<Book> book = net.here.remote<Book>("book");
    scope([&](Scope& senders) {
      for (int sender = 0; sender < 20; ++sender) {
        senders.spawn_on(sender % 2, [&, sender] {
          for (int i = 0; i < 50; ++i) book.send(Note{sender * 100 + i});
        });
      }
    });
    std::vector<int> next(20);
    for (const int number : book.ask(Notes{})) EXPECT_EQ(number % 100, next.at(number / 100)++);
    EXPECT_EQ(next, std::vector<int>(20, 50));
  });
}

TEST(Cluster, AFullMailboxHoldsUpTheSender) {
  on_loops([] {
    const Pair net(2s);
    const Channel<int> gate(1);
    const auto actor = spawn_actor<Book>({.capacity = 4}, "book", gate);
    const Exposure exposure = expose(net.there, actor, {.window = {.messages = 10}});
    const Remote<Book> book = net.here.remote<Book>("book");
    actor.send(Hold{});
    eventually([&] { return actor.stats().queued == 0; });
    int sent = 0;
    const Task<> sender = spawn([&] {
      for (; sent < 100; ++sent) book.send(Note{sent});
    });
    eventually([&] { return actor.stats().waiting == 1 && sent == 4 + 10; });
    sleep_for(300ms);
    EXPECT_EQ(sent, 4 + 10);
    EXPECT_THROW(with_timeout(20ms, [&] { book.send(Note{-1}); }), TimedOut);
    gate.send(0);
    sender.get();
    EXPECT_EQ(book.ask(Notes{}), up_to(100));
  });
}

TEST(Cluster, ASendThatNeverGetsCreditTimesOut) {
  on_loops([] {
    const Pair net;
    const Node impatient({.brokers = {net.broker.url()}, .timeout = 200ms, .lease = 30s});
    const DeadLetters dead;
    const auto actor = spawn_actor<Book>({.manual_demand = true});
    const Exposure exposure = expose(net.there, actor, {.window = {.bytes = 1000}});
    const Remote<Book> book = impatient.remote<Book>("book");
    with_timeout(60s, [&] { book.send(Note{1, std::string(1000, 'x')}); });
    EXPECT_THROW(book.send(Note{2}), TimedOut);
    Task<> ahead = spawn([&] { with_timeout(1h, [&] { book.send(Note{3}); }); });
    yield();
    EXPECT_THROW(book.send(Note{4}), TimedOut);
    ahead = {};
    actor.kill();
    exposure.join();
    EXPECT_EQ(dead.lines().size(), 1);
  });
}

TEST(Cluster, EveryAskEnds) {
  on_loops([] {
    const Pair net;
    const Remote<Book> book = net.here.remote<Book>("book");
    try {
      // Sooner than the lease.
      with_timeout(25s, [&] { book.ask(Notes{}); });
      ADD_FAILURE();
    } catch (const NoResponder& error) {
      EXPECT_FALSE(error.sent);
      EXPECT_STREQ(error.what(), "nobody exposes 'book'");
    }
    EXPECT_THROW(book.send(Note{}), NoResponder);

    const auto actor = spawn_actor<Book>();
    const Exposure exposure = expose(net.there, actor);
    EXPECT_EQ(thrown_by([&] { book.ask(Act{"throw"}); }), "a \"bad\"\nday");
    EXPECT_EQ(cause_of([&] { book.ask(Act{"throw"}); }), Cause::failed);
    EXPECT_EQ(cause_of([&] { book.ask(Unlisted{}); }), Cause::unknown_type);
    EXPECT_EQ(cause_of([&] { book.ask(Act{"large"}); }), Cause::too_large);
    EXPECT_THROW(book.ask(Act{std::string(std::size_t{1} << 20, 'x')}), cluster::TooLarge);
    EXPECT_EQ(book.ask(Act{std::string(1'000'000, 'x')}), "book");
    EXPECT_THROW(with_timeout(50ms, [&] { book.ask(Act{"keep"}); }), TimedOut);

    const Task<std::string> kept = spawn([&] { return book.ask(Act{"keep"}); });
    yield();
    book.ask(Notes{});
    actor.stop();
    EXPECT_EQ(cause_of([&] { kept.get(); }), Cause::stopped);
    exposure.join();
  });
}

TEST(Cluster, DeadlinesAndChosenKeysTravel) {
  on_loops([] {
    const Pair net;
    const Exposure exposure = expose(net.there, spawn_actor<Book>());
    const Remote<Book> book = net.here.remote<Book>("book");
    const auto context = [&] { return book.ask(Act{"context"}); };
    EXPECT_EQ(trace.with("a\"\n", [&] { return secret.with("s", context); }), "a\"\n");
    EXPECT_EQ(context(), "none");
    EXPECT_THROW(trace.with(std::string(9000, 'x'), context), cluster::TooLarge);
    EXPECT_EQ(with_timeout(100min, [&] { return book.ask(Act{"deadline"}); }), "99");
    EXPECT_EQ(cluster::deadline(), never);
  });
}

TEST(Cluster, ARecipientBuriesWhatItCannotSend) {
  on_loops([] {
    const Pair net;
    const DeadLetters dead;
    const Recipient<Note> book = net.here.remote<Book>("book");
    book.send(Note{1});
    EXPECT_THROW(book.ask(Note{2}), NoResponder);
    EXPECT_EQ(dead.lines(), Lines{R"(Note {"number":1,"text":null}: nobody exposes 'book')"});
    const auto actor = spawn_actor<Book>();
    const Exposure exposure = expose(net.there, actor);
    book.send(Note{3});
    book.ask(Note{4});
    EXPECT_EQ(actor.ask(Notes{}), (std::vector{3, 4}));
  });
}

TEST(Cluster, ExposuresShareWorkAndCloseWithoutLoss) {
  on_loops([] {
    const Pair net(3s);
    const auto first = spawn_actor<Book>("first");
    const auto second = spawn_actor<Book>("second");
    const Exposure leaving = expose(net.there, first);
    const Remote<Book> book = net.here.remote<Book>("book");
    EXPECT_EQ(book.ask(Act{}), "first");
    const Exposure staying = expose(net.here, second);
    eventually([&] { return book.ask(Act{}) == "second"; });

    const Task<> closer = spawn([&] {
      eventually([&] { return !first.ask(Notes{}).empty(); });
      leaving.close();
    });
    int sent = 0;
    while (!closer.done() || sent < 1000) book.send(Note{sent++});
    std::vector<int> all = book.ask(Notes{});
    EXPECT_FALSE(all.empty());
    for (const int number : first.ask(Notes{})) all.push_back(number);
    std::ranges::sort(all);
    EXPECT_EQ(all, up_to(sent));
  });
}

TEST(Cluster, AKeyAlwaysReachesItsShard) {
  on_loops([] {
    const Pair net;
    std::vector<Exposure> parts;
    parts.reserve(3);
    for (std::size_t i = 0; i < 3; ++i) {
      parts.push_back(expose(net.there, spawn_actor<Book>(std::to_string(i)), {.shards = 3, .shard = i}));
    }
    const cluster::Shards<Book> books = net.here.sharded<Book>("book", 3);
    std::string owners;
    for (const char* key : {"", "a", "b", "c", "foobar", "ünï", "d", "e", "f", "g"})
      owners += books.by_key(key).ask(Act{});
    EXPECT_EQ(owners, "0001100020");
    EXPECT_THROW(net.here.sharded<Book>("book", 4)[0].ask(Act{}), NoResponder);
    EXPECT_THROW(net.here.sharded<Book>("book", 0), std::invalid_argument);
    EXPECT_THROW(static_cast<void>(expose(net.there, spawn_actor<Book>(), {.shards = 3, .shard = 3})),
                 std::invalid_argument);
  });
}

TEST(Cluster, BadCallsGetAnErrorOrBecomeDeadLetters) {
  on_loops([] {
    const Pair net;
    const DeadLetters dead;
    const Channel<int> gate(1);
    const Exposure exposure = expose(net.there, spawn_actor<Book>("book", gate), {.window = {.messages = 8}});
    const Peer peer(net.broker);
    const auto call = [&](const std::string& payload) {
      peer.publish("weft.v1.call.book", "peer.1", payload);
      return peer.next().payload;
    };
    EXPECT_EQ(call("{\"type\":\"Note\",\"new\":1}\r\n{\n \"number\": 1,\n \"added\": []\n}\n"),
              "{\"kind\":\"reply\"}\n1");
    EXPECT_EQ(call(R"({"type":"Notes","id":9})"), "{\"kind\":\"reply\",\"id\":9}\n[1]");
    EXPECT_EQ(call("{\"kind\":\"send\",\"type\":\"Note\"}\n{\"number\":2}"), "{\"kind\":\"reply\"}\nnull");
    EXPECT_TRUE(contains(call("{\"type\":\"Note\"}\n{\"number\":\"2\"}"), "number: expected"));
    EXPECT_TRUE(contains(call(R"({"type":"Other"})"), R"("code":"unknown_type")"));
    for (const std::string& bad :
         Lines{"", "\n", "hello", "[]", "\xff\xfe", R"({"type":7})", R"({"kind":"grant"})",
               R"({"type":"Note"})", R"({"type":"Notes","count":99})", R"({"type":"Notes","context":7})",
               R"({"type":"Notes","context":{"trace":7}})", std::string(9000, '['),
               "{\"type\":\"Note\"}\n" + std::string(9000, '[')}) {
      EXPECT_TRUE(contains(call(bad), R"("code":"malformed")")) << bad.substr(0, 50);
    }

    peer.publish("weft.v1.call.book", "", "hello");
    peer.publish("weft.v1.call.book", "", "{\"type\":\"Note\"}\n{}");
    peer.publish("weft.v1.call.book", "", "{\"type\":\"Note\"}\n{\"number\":3}");
    EXPECT_EQ(call(R"({"type":"Notes"})"), "{\"kind\":\"reply\"}\n[1,2,3]");
    EXPECT_EQ(dead.lines().size(), 2);

    peer.publish("weft.v1.call.book", "peer.1", R"({"type":"Hold"})");
    EXPECT_TRUE(contains(call(R"({"type":"Notes","timeout_ms":20})"), R"("code":"timeout")"));
    for (int i = 0; i < 7; ++i) peer.publish("weft.v1.call.book", "peer.1", R"({"type":"Notes"})");
    EXPECT_TRUE(contains(call(R"({"type":"Notes"})"), R"("code":"busy")"));
    gate.send(0);
  });
}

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

TEST(Cluster, LostFramesReturnTheirCreditAndLateOnesAreBuried) {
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

TEST(Cluster, NodesMoveToAnotherBrokerAndBack) {
  on_loops([] {
    const auto descriptors_at_start = [] {
      Broker().kill();  // The first child to end brings descriptors that stay.
      const Pair warm_up;
      return open_descriptors();
    }();
    Broker first;
    const Broker second;
    const NodeOptions options{.brokers = {first.url(), second.url()}, .lease = 2s};
    const Node there(options);
    const Node here(options);
    const Exposure exposure = expose(there, spawn_actor<Book>());
    const Remote<Book> book = here.remote<Book>("book");
    const auto answers = [&] {
      return thrown_by([&] { with_timeout(300ms, [&] { book.ask(Act{}); }); }) == "nothing thrown";
    };
    eventually(answers);
    const double reconnects = metric("reconnects_total");
    first.kill();
    eventually(answers);
    first.start();
    second.signal(SIGSTOP);
    eventually([&] { return metric("reconnects_total") - reconnects >= 4 && answers(); });
    // A second broker has a port, a pipe and a process.
    eventually([&] { return open_descriptors() <= descriptors_at_start + 3; });
  });
}

TEST(Cluster, AFrozenBrokerBlocksNoLoop) {
  const Authority authority;
  const Issued issued = authority.issue();
  run({.loops = 1}, [&] {
    const Scratch folder;
    fs::write(folder / "chain", issued.chain);
    fs::write(folder / "key", issued.key);
    const Broker broker({"--tls", "--tlscert", folder / "chain", "--tlskey", folder / "key"});
    const Node node(
        {.brokers = {broker.url()}, .tls = {{.roots = tls::Pem::text(authority.pem())}}, .lease = 1s});
    const Exposure exposure = expose(node, spawn_actor<Book>(), {.window = {.bytes = std::size_t{16} << 20}});
    const Remote<Book> book = node.remote<Book>("book");
    const auto answers = [&] {
      return thrown_by([&] { with_timeout(300ms, [&] { book.ask(Act{}); }); }) == "nothing thrown";
    };
    eventually(answers);
    broker.signal(SIGSTOP);
    const Note note{1, std::string(60'000, 'x')};
    EXPECT_THROW(with_timeout(500ms,
                              [&] {
                                for (;;) book.send(note);
                              }),
                 TimedOut);
    eventually([&] { return !node.connected(); });
    broker.signal(SIGCONT);
    eventually(answers);
  });
}

TEST(Cluster, ChecksCertificatesAndCredentials) {
  const Authority authority;
  const Issued server = authority.issue({"127.0.0.1"});
  const Issued client = authority.issue({"client"});
  on_loops([&] {
    const Scratch folder;
    fs::write(folder / "root", authority.pem());
    fs::write(folder / "chain", server.chain);
    fs::write(folder / "key", server.key);
    fs::write(folder / "own", client.key);
    const Broker broker({"--tlsverify", "--tlscacert", folder / "root", "--tlscert", folder / "chain",
                         "--tlskey", folder / "key", "--user", "ann", "--pass", "a\"b\\c"});
    const NodeOptions good{.brokers = {broker.url()},
                           .tls = {{tls::Pem::file(folder / "root"),
                                    {{tls::Pem::text(client.chain), tls::Pem::file(folder / "own")}}}},
                           .user = "ann",
                           .password = "a\"b\\c",
                           .lease = 30s};
    const auto refusal = [&](auto change) {
      NodeOptions options = good;
      change(options);
      return thrown_by([&] { const Node node(options); });
    };
    EXPECT_PRED2(contains, refusal([](NodeOptions& o) { o.password = "wrong"; }), "Authorization Violation");
    EXPECT_PRED2(contains, refusal([](NodeOptions& o) { o.tls->roots.reset(); }), "SSL handshake");
    EXPECT_PRED2(contains, refusal([](NodeOptions& o) { o.tls->identity.reset(); }), "no broker took");
    EXPECT_PRED2(contains,
                 refusal([&](NodeOptions& o) { o.brokers = {"localhost:" + std::to_string(broker.port())}; }),
                 "mismatch");

    const Broker plain({"--auth", "sesame"});
    EXPECT_PRED2(contains, refusal([&](NodeOptions& o) { o.brokers = {plain.url()}; }), "Secure Connection");
    EXPECT_TRUE(Node({.brokers = {plain.url()}, .token = "sesame"}).connected());

    const Node node(good);
    const Exposure exposure = expose(node, spawn_actor<Book>());
    const Remote<Book> book = node.remote<Book>("book");
    for (int i = 0; i < 20; ++i) book.send(Note{i, std::string(100'000, 'x')});
    EXPECT_EQ(book.ask(Notes{}), up_to(20));
  });
}

TEST(Cluster, RefusesBadOptionsAndOutlivesItsNode) {
  Remote<Book> book;
  EXPECT_THROW(book.send(Note{}), std::logic_error);
  on_loops([&] {
    for (const Lines& brokers : {Lines{}, {""}, {"nats://"}, {":1"}, {"a,b"}}) {
      EXPECT_THROW(Node({.brokers = brokers}), std::invalid_argument);
    }
    const Port nobody;
    const std::string address = "127.0.0.1:" + std::to_string(nobody.number());
    const std::string refusal =
        thrown_by([&] { const Node node({.brokers = {"nats://ann:sesame@" + address}}); });
    EXPECT_PRED2(contains, refusal, address);
    EXPECT_FALSE(contains(refusal, "sesame"));

    const Broker broker;
    std::optional<Node> node(NodeOptions{.brokers = {broker.url()}, .lease = 30s});
    for (const char* name : {"", "a b", "a.*", ">", ".a", "a..b", "a\r\nPUB"}) {
      EXPECT_THROW(node->remote<Book>(name), std::invalid_argument);
    }
    const auto actor = spawn_actor<Book>();
    EXPECT_THROW(static_cast<void>(node->expose<Note, Note>("book", actor)), std::invalid_argument);
    EXPECT_THROW(static_cast<void>(expose(*node, actor, {.window = {.messages = 0}})), std::invalid_argument);

    const Exposure exposure = expose(*node, actor);
    EXPECT_THROW(Node({.brokers = {broker.url()}, .space = "other"}).remote<Book>("book").send(Note{}),
                 NoResponder);
    {
      const Node brief({.brokers = {broker.url()}, .lease = 30s});
      for (int i = 0; i < 100; ++i) brief.remote<Book>("book").send(Note{i});
    }
    eventually([&] { return actor.ask(Notes{}) == up_to(100); });

    book = node->remote<Book>("book");
    const Task<std::string> kept = spawn([&] { return book.ask(Act{"keep"}); });
    book.ask(Notes{});
    node.reset();
    EXPECT_THROW(kept.get(), cluster::Closed);
    actor.stop();
    exposure.join();
  });
  EXPECT_THROW(book.send(Note{}), cluster::Closed);
}

TEST(ClusterFlow, KeepsOrderDemandAndCancellation) {
  on_loops([] {
    const Pair net;
    std::atomic<int> made = 0;
    std::atomic<int> ended = 0;
    const Flow<int> endless = flow::create<int>([&](flow::Emitter<int>& emit) {
      const auto end = defer([&] { ++ended; });
      if (trace.get() == nullptr) sleep_until(never);
      for (;;) emit(made++);
    });
    const Exposure exposure = net.there.publish("numbers", endless);
    const Flow<int> numbers = net.here.subscribe<int>("numbers", {.window = {.messages = 8}});
    int read = 0;
    trace.with("t", [&] {
      numbers.take(1000).for_each([&](int number) {
        EXPECT_EQ(number, read++);
        EXPECT_LE(made, number + 8 + 1);
      });
    });
    EXPECT_EQ(read, 1000);
    eventually([&] { return ended == 1; });

    // A source that is waiting is cancelled too.
    EXPECT_THROW(with_timeout(100ms, [&] { numbers.count(); }), TimedOut);
    eventually([&] { return ended == 2; });
  });
}

TEST(ClusterFlow, EndsAsItsSourceDoes) {
  on_loops([] {
    const Pair net;
    const auto read = [&](const char* name) {
      std::string items;
      const std::string end = thrown_by(
          [&] { net.here.subscribe<int>(name).for_each([&](int n) { items += std::to_string(n); }); });
      return items + ' ' + end;
    };
    const Flow<int> three = flow::range(0, 3);
    const Exposure whole = net.there.publish("whole", three);
    const Exposure empty = net.there.publish("empty", flow::empty<int>());
    const Exposure failing = net.there.publish(
        "failing", Flow<int>(flow::concat(three, flow::fail<int>(std::runtime_error("oh")))));
    EXPECT_EQ(read("whole"), "012 nothing thrown");
    EXPECT_EQ(read("empty"), " nothing thrown");
    EXPECT_EQ(read("failing"), "012 oh");
    EXPECT_EQ(read("missing"), " nobody publishes 'missing'");
    EXPECT_EQ(cause_of([&] { net.here.subscribe<Note>("whole").count(); }), Cause::malformed);

    const Channel<int> source;
    const Exposure single = net.there.publish("single", flow::from(source), {.max_subscribers = 1});
    const Task<std::string> reader = spawn([&] { return read("single"); });
    source.send(7);
    EXPECT_EQ(read("single"), " 'single' has too many subscribers");
    single.close();
    EXPECT_EQ(reader.get(), "7 'single' is no longer published");
  });
}

TEST(ClusterFlow, NeverSkipsAnItemOrWaitsForTheDead) {
  on_loops([] {
    const Pair net(1s);
    const Peer peer(net.broker);
    peer.subscribe("weft.v1.flow.numbers");
    for (const bool gap : {true, false}) {
      std::vector<int> items;
      const Task<> reader =
          spawn([&] { net.here.subscribe<int>("numbers").for_each([&](int n) { items.push_back(n); }); });
      Peer::Message request;
      while (!contains(request.payload, "subscribe")) request = peer.next();
      peer.publish(request.from, "peer.1", "{\"kind\":\"send\",\"count\":2}\n0\n1\n");
      if (gap) peer.publish(request.from, "peer.1", "{\"kind\":\"send\",\"sent\":3,\"sent_bytes\":6}\n3\n");
      EXPECT_PRED2(contains, thrown_by([&] { reader.get(); }), gap ? "lost 1 item" : "lost its publisher");
      EXPECT_EQ(items, up_to(2));
    }

    Event cancelled;
    const Exposure exposure = net.there.publish("ticks", flow::create<int>([&](flow::Emitter<int>& emit) {
                                                  const auto end = defer([&] { cancelled.set(); });
                                                  for (;;) emit(0);
                                                }));
    peer.publish("weft.v1.flow.ticks", "peer.2", R"({"kind":"subscribe","window":1,"window_bytes":9})");
    EXPECT_TRUE(cancelled.wait_for(60s));
  });
}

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
