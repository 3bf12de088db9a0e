// Entities on NATS. Each `Member` stands for a process.
#include <csignal>
#include <ranges>

#include <weft/cluster.hpp>
#include <weft/flow.hpp>
#include <weft/map_concurrent.hpp>
#include <weft/scope.hpp>

#include "cluster/peer.hpp"
#include "cluster/relay.hpp"
#include "entities/entities.hpp"

namespace weft::test {
namespace {

struct Where {};

/// Tells which process it runs in.
struct Located {
  int process;
  long state = 0;

  int handle(Where /*where*/) const { return process; }
  long handle(Add add) { return state += add.amount; }
};

struct Member {
  explicit Member(const std::string& url, int process = 0, Delay lease = 5s)
      : node({.brokers = {url}, .lease = lease}), located(host.open<Located>("located", {}, process)) {}

  cluster::Node node;
  Host host{cluster::entity_store(node)};
  entities::Entities<Account> accounts = host.open<Account>("account");
  entities::Entities<Located> located;
};

void with_broker(ext::FunctionRef<void(Broker&)> body) {
  const Scratch scratch;
  run({.loops = 2}, [&] {
    Broker broker({"-js", "-sd", scratch.folder});
    body(broker);
  });
}

/// The process of each of the keys from 0 to 199.
std::vector<int> places(const Member& member) {
  return map_concurrent(std::views::iota(0, 200), 50,
                        [&](int key) { return member.located[key].ask(Where{}); });
}

/// Waits until each of these processes has a fair part of the keys.
void await_balance(const Member& member, std::initializer_list<int> processes) {
  ASSERT_TRUE(eventually([&] {
    const std::vector<int> all = places(member);
    const auto fair = static_cast<long>(all.size() / processes.size());
    return std::ranges::all_of(
        processes, [&](int each) { return std::abs(std::ranges::count(all, each) - fair) <= fair / 4; });
  }));
}

int key_in(const Member& member, int process) {
  const std::vector<int> all = places(member);
  return static_cast<int>(std::ranges::find(all, process) - all.begin());
}

}  // namespace

void on_nats(ext::FunctionRef<void(const Open&)> body) {
  with_broker([&](Broker& broker) {
    const cluster::Node node({.brokers = {broker.url()}});
    body([&] { return Host(cluster::entity_store(node)); });
  });
}

namespace {

TEST(OnNats, KeysMoveAsProcessesComeAndGoAndNoCallFails) {
  with_broker([](Broker& broker) {
    // A call would time out before a lease had passed, so no handover may wait for one.
    constexpr auto lease = 10min;
    const Member first(broker.url(), 1, lease);
    std::array<long, 40> totals{};
    bool busy = true;
    scope([&](Scope& tasks) {
      for (std::size_t key = 0; key < totals.size(); ++key) {
        tasks.spawn([&, key] {
          for (; busy; sleep_for(5ms)) ASSERT_EQ(first.located[key].ask(Add{1}), ++totals.at(key));
        });
      }
      const auto ending = defer([&] { busy = false; });
      std::optional<Member> second(std::in_place, broker.url(), 2, lease);
      await_balance(first, {1, 2});
      const Member third(broker.url(), 3, lease);
      await_balance(third, {1, 2, 3});
      second.reset();
      await_balance(first, {1, 3});
    });
  });
}

TEST(OnNats, ErrorsMessagesAndRemindersCrossProcesses) {
  with_broker([](Broker& broker) {
    const Member first(broker.url(), 1);
    const Member second(broker.url(), 2);
    await_balance(first, {1, 2});
    for (int key = 0; key < 20; ++key) {
      EXPECT_THROW(first.accounts[key].ask(Add{-1}), entities::Rejected);
      EXPECT_EQ(
          thrown_by([&] { second.accounts[key].ask(script([](Account&) { fail_with("two\nlines"); })); }),
          "two\nlines");
      first.accounts[key].ask(Add{5});
      second.accounts[key].ask(Transfer{"sum", 2});
      first.accounts[key].ask(
          script([](Account& self) { entities::remind(&self, "soon", 10ms, Transfer{"sum", 3}); }));
    }
    EXPECT_TRUE(eventually([&] { return second.accounts["sum"].ask(Get{}) == 100; }));
  });
}

TEST(OnNats, AnEntityErasesOneElsewhereThatHasNoRoomToPostponeItsMessage) {
  with_broker([](Broker& broker) {
    const Reports reports;
    const Member first(broker.url(), 1);
    const Member second(broker.url(), 2);
    await_balance(first, {1, 2});
    const Script fill = script([](Account& self) {
      self.handle(Add{1});
      for (int i = 0; i < 1000; ++i) entities::remind(&self, std::to_string(i), 1h, Add{1});
    });
    const Script failing = script([](Account& /*self*/) { fail_with("poison"); });
    // About half of the keys are in another process than their sender.
    for (int key = 0; key < 10; ++key) {
      first.accounts[key].ask(fill);
      first.accounts["sender"].ask(script([&](Account& /*self*/) {
        const auto full = entities::all<Account>()[key];
        full.send(failing);
        full.erase();
      }));
      EXPECT_EQ(first.accounts[key].ask(Get{}), 0);
    }
  });
}

TEST(OnNats, AnOwnerThatIsCutOffIsReplacedWithinTwoLeasesAndItsLateWriteIsRefused) {
  with_broker([](Broker& broker) {
    constexpr auto lease = 2s;
    const Reports reports;
    Relay relay(broker);
    const Member other(broker.url(), 1, lease);
    const Member owner(relay.url(), 2, lease);
    await_balance(other, {1, 2});
    const int key = key_in(other, 2);
    EXPECT_EQ(owner.located[key].ask(Add{1}), 1);

    relay.hold_upstream(true);
    const Stopwatch watch;
    EXPECT_THROW(with_timeout(100ms, [&] { owner.located[key].ask(Add{10}); }), TimedOut);
    EXPECT_EQ(other.located[key].ask(Where{}), 1);
    EXPECT_GT(watch.ms(), 1000);
    EXPECT_LT(watch.ms(), 4000);
    EXPECT_THROW(with_timeout(100ms, [&] { owner.located[key].ask(Where{}); }), TimedOut);

    // The new owner has only read the key, and now the write arrives.
    relay.hold_upstream(false);
    await_balance(owner, {1, 2});
    EXPECT_EQ(other.located[key].ask(Add{1}), 2);
    EXPECT_EQ(reports.lines().size(), 1) << "of the write whose caller had given up";
  });
}

TEST(OnNats, CallersWaitThroughARestartOfTheBroker) {
  with_broker([](Broker& broker) {
    const Member first(broker.url(), 1, 2s);
    const Member second(broker.url(), 2, 2s);
    await_balance(first, {1, 2});
    const Task<> restart = spawn([&] {
      sleep_for(20ms);
      broker.signal(SIGSTOP);
      sleep_for(20ms);
      broker.kill();
      broker.start();
    });
    map_concurrent(std::views::iota(0, 20), 20, [&](int key) {
      for (long total = 1; total <= 100; ++total) ASSERT_EQ(first.accounts[key].ask(Add{1}), total);
    });
    restart.get();
  });
}

TEST(OnNats, OldStatesAndErasedKeysLeaveTheBrokers) {
  with_broker([](Broker& broker) {
    const Peer peer(broker);
    Member member(broker.url());
    for (int i = 0; i < 1000; ++i) member.located["a"].ask(Add{1});
    EXPECT_TRUE(eventually([&] { return stored(peer, "weft~~located~~log") < 100; }));
    member.located["a"].erase();
    EXPECT_EQ(stored(peer, "weft~~located~~log"), 0);
    EXPECT_EQ(stored(peer, "weft~~located~~relay"), 0);

    member.accounts["a"].ask(script([](Account& /*self*/) {
      entities::all<Account>()["b"].send(Add{1});
      entities::erase();
    }));
    EXPECT_TRUE(eventually([&] { return member.accounts["b"].ask(Get{}) == 1; }));
    member.accounts["b"].erase();
    member.accounts["a"].erase();
    EXPECT_TRUE(eventually([&] { return stored(peer, "weft~~account~~log") == 1; })) << "only what b has had";
  });
}

TEST(OnNats, AStateMayBeAQuarterOfTheLargestMessage) {
  struct Hoard {
    std::string state;
    std::size_t handle(Add add) { return (state += std::string(add.amount, 'x')).size(); }
  };
  on_nats([](const Open& open) {
    for (std::size_t life = 0; life < 3; ++life) {
      Host host = open();
      const auto hoard = host.open<Hoard>("hoard")["a"];
      EXPECT_EQ(hoard.ask(Add{life == 0 ? 260'000 : 1}), 260'000 + life);
      EXPECT_THROW(hoard.ask(Add{10'000}), std::length_error);
    }
  });
}

TEST(OnNats, ALargeEntityLoadsInFewRequests) {
  with_broker([](Broker& broker) {
    for (long life = 0; life < 4; ++life) {
      Relay relay(broker);
      const Member member(relay.url(), 0, 60s);
      const auto account = member.accounts["a"];
      const std::size_t before = relay.bytes_upstream();
      EXPECT_EQ(account.ask(Get{}), life * 701);
      EXPECT_LT(relay.bytes_upstream() - before, 20'000) << "a request has about 150 bytes";
      // The ids are a part of each snapshot.
      for (long i = 0; i < 701; ++i)
        account.ask(Add{1}, {.request_id = std::to_string(life * 1000 + i) + std::string(30, 'x')});
    }
  });
}

TEST(OnNats, VersionOneIsReadAndDamageStaysWithItsKey) {
  with_broker([](Broker& broker) {
    const Member member(broker.url());
    const Peer peer(broker);
    const auto store = [&](const std::string& subject, const std::string& record) {
      peer.publish("weft.v1.log.account." + subject, "peer.1", record);
      peer.next();
    };
    store("23.%C3%A9%20a", "1 0 27 s\nevent\tAdded\t1\t{\"amount\":1}\nstate\t1\t40\n");
    store("23.%C3%A9%20a", "1 1 27 \nevent\tAdded\t1\t{\"amount\":2}\n");
    store("23.%C3%A9%20a", "1 1 27 r\nevent\tAdded\t1\t{\"amount\":3}\nevent\tAdded\t1\t{\"amount\":2}\n");
    store("105.b", "nonsense");
    store("94.c", "2 0 0 \n");
    EXPECT_EQ(member.accounts["é a"].ask(Get{}), 45);
    EXPECT_THROW(member.accounts["b"].ask(Get{}), entities::CorruptHistory);
    EXPECT_TRUE(contains(thrown_by([&] { member.accounts["c"].ask(Get{}); }), "version 2"));
    member.accounts["b"].erase();
    EXPECT_EQ(member.accounts["b"].ask(Add{1}), 1);
  });
}

/// It cannot start while `broken` is set.
struct Breakable {
  const std::atomic<bool>* broken;
  long state = 0;

  void on_start() const {
    if (*broken) fail_with("broken");
  }
  long handle(Add add) { return state += add.amount; }
};

TEST(OnNats, AnAskFollowsItsSendsInEachProcessWhileAReceiverIsStuck) {
  with_broker([](Broker& broker) {
    const Reports reports;
    std::atomic<bool> broken = true;
    Member first(broker.url(), 1);
    Member second(broker.url(), 2);
    for (Member* member : {&first, &second}) member->host.open<Breakable>("breakable", {}, &broken);
    await_balance(first, {1, 2});
    const auto in_each_sender = [&](const std::function<void(Account&)>& steps) {
      const Script each = script(steps);
      map_concurrent(std::views::iota(0, 12), 12, [&](int key) { first.accounts[key].ask(each); });
    };
    in_each_sender([](Account& /*self*/) { entities::all<Breakable>()[entities::key()].send(Add{1}); });
    map_concurrent(std::views::iota(0, 1600), 100, [&](int i) { first.accounts[i % 100].ask(Add{1}); });
    in_each_sender([](Account& /*self*/) {
      const auto other = entities::all<Account>()["to " + entities::key()];
      other.send(Add{1});
      EXPECT_EQ(other.ask(Get{}), 1);
    });
    broken = false;
    in_each_sender([](Account& /*self*/) {
      long total = 0;
      const auto ask = [&] { total = entities::all<Breakable>()[entities::key()].ask(Add{0}); };
      EXPECT_TRUE(eventually([&] { return !contains(thrown_by(ask), "broken"); }));
      EXPECT_EQ(total, 1);
    });
  });
}

TEST(OnNats, CallsFailInTimeWithoutABrokerAndAHostMayOutliveItsNode) {
  const Reports reports;  // The relay may complain of either.
  with_broker([](Broker& broker) {
    std::optional<cluster::Node> node(
        cluster::NodeOptions{.brokers = {broker.url()}, .timeout = 2s, .lease = 1s});
    Host host(cluster::entity_store(*node));
    const auto account = host.open<Account>("account")["a"];
    EXPECT_EQ(account.ask(Add{1}), 1);
    broker.kill();
    sleep_for(1s);
    EXPECT_THROW(account.ask(Get{}), entities::StoreError);
    EXPECT_THROW(with_timeout(10ms, [&] { account.ask(Get{}); }), TimedOut);
    broker.start();
    EXPECT_EQ(with_timeout(30s, [&] { return account.ask(Add{1}); }), 2);
    node.reset();
    EXPECT_ANY_THROW(account.ask(Add{1}));
  });
}

TEST(OnNats, ABrokerWithoutJetStreamIsRefused) {
  run({.loops = 1}, [] {
    const Broker broker;
    const cluster::Node node({.brokers = {broker.url()}, .lease = 1s});
    Host host(cluster::entity_store(node));
    EXPECT_TRUE(contains(thrown_by([&] { host.open<Account>("account"); }), "needs JetStream"));
  });
}

}  // namespace
}  // namespace weft::test
