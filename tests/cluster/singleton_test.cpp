// Names that one process serves at a time.
#include "cluster/book.hpp"
#include "cluster/relay.hpp"
#include "system/scratch.hpp"

namespace weft::test {
namespace {

TEST(ClusterSingleton, OneOfTwoExposuresServesAShardAndHandsItOverWithoutLoss) {
  on_loops([] {
    const Scratch folder;
    const Pair net(5s, {"-js", "-sd", folder.path()});
    const auto old_book = spawn_actor<Book>();
    const auto new_book = spawn_actor<Book>();
    const Exposure first = expose(net.there, old_book, {.shards = 2, .shard = 1});
    const Exposure second = expose(net.here, new_book, {.shards = 2, .shard = 1});
    const Remote<Book> book = net.here.sharded<Book>("book", 2)[1];
    map_concurrent(up_to(200), 20, [&](int number) { book.ask(Note{number}); });
    EXPECT_EQ(old_book.ask(Notes{}).size(), 200);

    const Task<> closing = spawn([&] { first.close(); });
    for (int number = 200; number < 2000; ++number) book.send(Note{number});
    closing.get();
    std::vector<int> all = old_book.ask(Notes{});
    for (const int number : book.ask(Notes{})) all.push_back(number);
    std::sort(all.begin(), all.begin() + 200);
    EXPECT_EQ(all, up_to(2000));
    EXPECT_EQ(new_book.ask(Notes{}), book.ask(Notes{}));
  });
}

TEST(ClusterSingleton, AnOwnerThatIsCutOffStopsBeforeTheNextStarts) {
  on_loops([] {
    const Scratch folder;
    const Pair net(2s, {"-js", "-sd", folder.path()});
    Relay relay(net.broker);
    const Node cut_off({.brokers = {relay.url()}, .lease = 2s});
    Lines events;
    const auto work = [&](const std::string& name) {
      return [&events, name] {
        events.push_back(name + " starts");
        const auto noting = defer([&] { events.push_back(name + " stops"); });
        Event().wait();
      };
    };
    const Exposure first = cut_off.singleton("job", work("first"));
    const Exposure first_book = expose(cut_off, spawn_actor<Book>("first"), {.singleton = true});
    const Exposure second = net.there.singleton("job", work("second"));
    const Exposure second_book = expose(net.there, spawn_actor<Book>("second"), {.singleton = true});
    sleep_for(2500ms);
    EXPECT_EQ(events, Lines{"first starts"});

    relay.hold_upstream(true);
    const TimePoint cut = now();
    EXPECT_EQ(net.here.remote<Book>("book").ask(Act{}), "second");
    eventually([&] { return events.size() == 3; });
    EXPECT_LT(now() - cut, 4s);
    relay.hold_upstream(false);
    second.close();
    eventually([&] { return events.size() == 5; });
    EXPECT_EQ(events,
              (Lines{"first starts", "first stops", "second starts", "second stops", "first starts"}));
  });
}

TEST(ClusterSingleton, AFunctionThatThrowsIsCalledAgain) {
  on_loops([] {
    const Scratch folder;
    const Pair net(1s, {"-js", "-sd", folder.path()});
    const Reports reports;
    int calls = 0;
    const Exposure job = net.here.singleton("job", [&] {
      if (++calls < 3) throw std::runtime_error("not yet");
    });
    eventually([&] { return calls >= 3; });
    EXPECT_EQ(reports.lines(), Lines(2, "the singleton 'job': not yet"));
  });
}

TEST(ClusterSingleton, NeedsJetStreamButAShardDoesNot) {
  on_loops([] {
    const Pair plain(1s);
    EXPECT_THROW(static_cast<void>(plain.here.singleton("job", [] {})), NoResponder);
    EXPECT_THROW(static_cast<void>(expose(plain.here, spawn_actor<Book>(), {.singleton = true})),
                 NoResponder);

    const Scratch folder;
    const std::string settings = std::string(folder.path()) + "/settings";
    fs::write(settings,
              R"(authorization { users = [{user: u, password: p, permissions: {publish: "weft.v1.>"}}] })");
    const Broker broker({"-js", "-sd", folder.path(), "-c", settings});
    const Node node({.brokers = {broker.url()}, .user = "u", .password = "p", .lease = 1s});
    const Exposure part = expose(node, spawn_actor<Book>(), {.shards = 1});
    EXPECT_EQ(node.sharded<Book>("book", 1)[0].ask(Act{}), "book");
  });
}

}  // namespace
}  // namespace weft::test
