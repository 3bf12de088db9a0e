// Sends and asks between healthy nodes.
#include <set>

#include "cluster/book.hpp"

namespace weft::test {
namespace {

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
    EXPECT_EQ(
        dead.lines(),
        Lines(1000, "weft::test::Unlisted {}\n: 'book' takes no message of type 'weft::test::Unlisted'"));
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
    EXPECT_EQ(thrown_by([&] { book.ask(Act{"throw bytes"}); }), "caf\uFFFD");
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

TEST(Cluster, WhatARecipientCannotSendBecomesADeadLetter) {
  on_loops([] {
    const Pair net;
    const DeadLetters dead;
    const Recipient<Note> book = net.here.remote<Book>("book");
    book.send(Note{1});
    EXPECT_THROW(book.ask(Note{2}), NoResponder);
    EXPECT_EQ(dead.lines(), Lines{R"(weft::test::Note {"number":1,"text":null}: nobody exposes 'book')"});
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

}  // namespace
}  // namespace weft::test
