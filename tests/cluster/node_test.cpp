// A node's connection to its brokers.
#include <csignal>

#include <weft/io/ed25519.hpp>
#include <weft/io/encoding.hpp>

#include "cluster/book.hpp"
#include "support/certificates.hpp"
#include "system/scratch.hpp"

namespace weft::test {
namespace {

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

TEST(Cluster, NodesLeaveABrokerInLameDuckModeAndLoseNothing) {
  on_loops([] {
    const std::array<Port, 2> routes;
    const auto member = [&](std::size_t i) {
      return Lines{"--cluster_name",   "pair",     "--cluster",
                   routes.at(i).url(), "--routes", routes.at(1 - i).url()};
    };
    Broker first(member(0));
    const Broker second(member(1));
    const NodeOptions options{.brokers = {first.url(), second.url()}, .timeout = 60s, .lease = 30s};
    const Node there(options);
    const Node here(options);
    const Node elsewhere({.brokers = {second.url()}, .lease = 30s});
    const DeadLetters dead;
    const Exposure exposure = expose(there, spawn_actor<Book>());
    eventually(
        [&] { return thrown_by([&] { elsewhere.remote<Book>("book").ask(Act{}); }) == "nothing thrown"; });

    const Remote<Book> book = here.remote<Book>("book");
    int sent = 0;
    std::atomic<bool> loaded = true;
    scope([&](Scope& load) {
      load.spawn([&] {
        for (; loaded.load(); sleep_for(1ms)) {
          for (int i = 0; i < 10; ++i) book.send(Note{sent++});
        }
      });
      load.spawn([&] {
        while (loaded) EXPECT_EQ(elsewhere.remote<Book>("book").ask(Act{}), "book");
      });
      const double reconnects = metric("reconnects_total");
      eventually([&] { return sent > 100; });
      first.signal(SIGUSR2);
      eventually([&] { return metric("reconnects_total") - reconnects == 2; });
      there.flush();
      here.flush();
      first.kill();
      eventually([&, until = sent + 100] { return sent > until; });
      loaded = false;
    });
    EXPECT_TRUE(book.ask(Notes{}) == up_to(sent));
    EXPECT_EQ(dead.lines(), Lines{});
  });
}

TEST(Cluster, ABrokerThatFreezesInTheTlsHandshakeIsPassedOver) {
  on_loops([] {
    const tcp::Listener listener = tcp::listen();
    const Task<> frozen = spawn([&] {
      const tcp::Stream client = listener.accept();
      client.write("INFO {\"proto\":1,\"max_payload\":1024,\"tls_required\":true}\r\n");
      sleep_until(never);
    });
    const Broker broker;
    const Node node({.brokers = {"tls://127.0.0.1:" + std::to_string(listener.port()), broker.url()}});
    EXPECT_TRUE(node.connected());
  });
}

TEST(Cluster, CredentialsInAnAddressAreUnescaped) {
  on_loops([] {
    const auto connects = [](const Broker& broker, const std::string& credentials) {
      const std::string address = "nats://" + credentials + "@127.0.0.1:" + std::to_string(broker.port());
      return thrown_by([&] { const Node node({.brokers = {address}}); }) == "nothing thrown";
    };
    const Broker with_password({"--user", "a:b", "--pass", "p@ss/w#\"d%"});
    EXPECT_TRUE(connects(with_password, "a%3ab:p%40ss%2Fw%23%22d%25"));
    EXPECT_TRUE(connects(with_password, "a%3Ab:p@ss/w#\"d%"));
    EXPECT_FALSE(connects(with_password, "a%3Ab:p%40ss"));
    EXPECT_TRUE(connects(Broker({"--auth", "open sesame"}), "open%20sesame"));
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

TEST(Cluster, SignsTheBrokersNonceWithACredentialsFile) {
  const Scratch dir;
  on_loops([&] {
    // The seed is 32 times the letter k.
    fs::write(
        dir / "user.creds",
        "-----BEGIN NATS USER JWT-----\r\nhead.claims.mark\r\n------END NATS USER JWT------\r\n\r\n"
        "-----BEGIN USER NKEY SEED-----\r\nSUAGW23LNNVWW23LNNVWW23LNNVWW23LNNVWW23LNNVWW23LNNVWW2YZZY\r\n"
        "------END USER NKEY SEED------\r\n");
    const tcp::Listener listener = tcp::listen();
    const Task<std::string> greeting = spawn([&] {
      const tcp::Stream client = listener.accept();
      client.write(R"(INFO {"proto":1,"max_payload":1024,"auth_required":true,"nonce":"once"})"
                   "\r\n");
      return std::string(client.read_line().value_or(Bytes()));
    });
    NodeOptions options{.brokers = {"nats://127.0.0.1:" + std::to_string(listener.port())},
                        .credentials_file = dir / "user.creds"};
    EXPECT_THROW(Node{options}, cluster::ConnectFailed);
    EXPECT_PRED2(contains, greeting.get(), R"("jwt":"head.claims.mark")");
    EXPECT_PRED2(contains, greeting.get(),
                 to_base64url(SigningKey(Secret(std::string(32, 'k'))).sign("once")));
    std::string mistyped(fs::read(dir / "user.creds"));
    mistyped[mistyped.find("LNNV")] = 'M';
    fs::write(dir / "user.creds", mistyped);
    EXPECT_PRED2(contains, thrown_by([&] { const Node node(options); }), "mistyped");
    fs::write(dir / "user.creds", "-----BEGIN NATS USER JWT-----\nhead.claims.mark\n");
    EXPECT_PRED2(contains, thrown_by([&] { const Node node(options); }), "user.creds has no user's seed");
    options.credentials_file = dir / "absent";
    EXPECT_PRED2(contains, thrown_by([&] { const Node node(options); }), "absent");
  });
}

TEST(Cluster, AnExposureClosesWithoutABroker) {
  on_loops([] {
    Pair net(1s);
    const Exposure exposure = expose(net.there, spawn_actor<Book>());
    EXPECT_EQ(net.here.remote<Book>("book").ask(Note{}), 1);
    net.broker.kill();
    eventually([&] { return !net.there.connected(); });
    EXPECT_NO_THROW(with_timeout(30s, [&] { exposure.close(); }));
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

TEST(Cluster, ANodeIsRefusedInASimulation) {
  in_order([] {
    EXPECT_TRUE(contains(thrown_by([] { Node({.brokers = {"nats://127.0.0.1:1"}}); }), "simulation"));
  });
}

}  // namespace
}  // namespace weft::test
