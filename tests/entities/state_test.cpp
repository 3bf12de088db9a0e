// What is stored, on each store.
#include <weft/flow.hpp>
#include <weft/map_concurrent.hpp>

#include "entities/entities.hpp"

namespace weft::test {
namespace {

TEST(State, SurvivesItsHostAsAWholeAndAsEvents) {
  on_each_store([](const Open& open) {
    for (long total = 0; total < 2100; total += 700) {
      Host host = open();
      const auto counter = host.open<Counter>("counter")["a"];
      const auto account = host.open<Account>("account")["a"];
      EXPECT_EQ(counter.ask(Get{}), total);
      EXPECT_EQ(account.ask(Get{}), total);
      for (int i = 0; i < 700; ++i) {
        counter.send(Add{1});
        account.send(Add{1});
      }
    }
  });
}

TEST(State, IsAsItWasStoredAfterAHandlerThrows) {
  on_each_store([](const Open& open) {
    Host host = open();
    const auto counter = host.open<Counter>("counter")["a"];
    const auto accounts = host.open<Account>("account");
    counter.send(Add{5});
    accounts["a"].send(Add{5});
    EXPECT_EQ(thrown_by([&] { counter.ask(Add{-6}); }), "below zero");
    EXPECT_THROW(accounts["a"].ask(Transfer{"b", 6}), entities::Rejected);
    const Script half_done = script([](Account& account) {
      account.state = 99;
      fail_with("midway");
    });
    EXPECT_EQ(thrown_by([&] { accounts["a"].ask(half_done); }), "midway");
    sleep_for(20ms);
    EXPECT_EQ(counter.ask(Get{}), 5);
    EXPECT_EQ(accounts["a"].ask(Get{}), 5);
    EXPECT_EQ(accounts["b"].ask(Get{}), 0);
  });
}

TEST(State, ChangesOnceForEachRequestId) {
  on_each_store([](const Open& open) {
    for (int life = 0; life < 2; ++life) {
      Host host = open();
      const auto account = host.open<Account>("account")["a"];
      std::vector<int> ids(600);
      for (int i = 0; i < 600; ++i) ids[i] = i / 2;
      const auto results = map_concurrent(
          ids, 50, [&](int id) { return account.ask(Add{1}, {.request_id = "\t\"" + std::to_string(id)}); });
      for (std::size_t i = 0; i < 600; i += 2) EXPECT_EQ(results[i], results[i + 1]);
      EXPECT_EQ(account.ask(Get{}), 300);
    }
  });
}

TEST(State, KeysAreAnyTextAndAreListedUntilErased) {
  on_each_store([](const Open& open) {
    Lines keys{" ",
               "'; DROP TABLE log; --",
               "7",
               "a\tb\n",
               std::string("nul\0x", 5),
               std::string("nul\0y", 5),
               std::string(255, 'x'),
               "é"};
    {
      Host host = open();
      const auto accounts = host.open<Account>("account");
      for (const std::string& key : keys)
        accounts["payer"].ask(script([key](Account&) { entities::all<Account>()[key].send(Add{1}); }));
      for (const std::string& key : keys)
        EXPECT_TRUE(eventually([&] { return accounts[key].ask(Get{}) == 1; }));
      EXPECT_EQ(accounts["only read"].ask(Get{}), 0);
      EXPECT_EQ(accounts[7].ask(Get{}), 1);
      accounts["payer"].erase();
      accounts[7].erase();
      for (const std::string& bad : Lines{"", std::string(256, 'x'), "\xff"})
        EXPECT_THROW(accounts[bad], std::invalid_argument);
    }
    Host host = open();
    const auto accounts = host.open<Account>("account");
    Lines listed = accounts.keys().to_vector();
    std::ranges::sort(listed);
    std::erase(keys, "7");
    EXPECT_EQ(listed, keys);
    EXPECT_EQ(accounts[7].ask(Add{2}), 2);
    EXPECT_EQ(accounts[7].events({.follow = false}).to_vector().size(), 1);
  });
}

TEST(Events, AreAFlowFromAnOffset) {
  on_each_store([](const Open& open) {
    Host host = open();
    const auto accounts = host.open<Account>("account");
    host.open<Counter>("counter")["a"].ask(Add{1});
    auto followed = spawn([&] { return accounts["a"].events().take(600).to_vector(); });
    for (long amount = 1; amount <= 1200; ++amount) accounts[amount % 2 == 0 ? "a" : "b"].send(Add{amount});
    const auto of_a = followed.get();
    accounts["b"].ask(Get{});
    for (std::size_t i = 0; i < 600; ++i) EXPECT_EQ(std::get<Added>(of_a[i].event).amount, 2 * i + 2);
    EXPECT_EQ(accounts["a"].events({.after = of_a[99].offset, .follow = false}).to_vector().size(), 500);

    const auto of_all = accounts.events({.follow = false}).to_vector();
    ASSERT_EQ(of_all.size(), 1200);
    EXPECT_TRUE(std::ranges::is_sorted(of_all, {}, &entities::Stored<Account>::offset));
    const auto rest = accounts.events({.after = of_all[776].offset, .follow = false}).to_vector();
    ASSERT_EQ(rest.size(), 423);
    EXPECT_EQ(rest.front().offset, of_all[777].offset);
  });
}

struct AddedInCents {
  static constexpr std::string_view wire_name = "Added";
  static constexpr int wire_version = 2;
  static json::Value upgrade(const json::Value& old, int /*from*/) {
    return json::Object{{"cents", old["amount"].as<long>() * 100}};
  }
  long cents = 0;
  std::string currency = "EUR";
};
BOOST_DESCRIBE_STRUCT(AddedInCents, (), (cents, currency))

struct NewAccount {
  using Events = std::variant<AddedInCents>;
  std::string state;
  void apply(const AddedInCents& added) { state += std::to_string(added.cents) + added.currency; }
  std::string handle(Add add) {
    entities::persist(this, AddedInCents{add.amount, "USD"});
    return state;
  }
};

TEST(Events, AreUpgradedAndANewerOneIsRefused) {
  on_each_store([](const Open& open) {
    if (Host host = open(); true) host.open<Account>("account")["a"].ask(Add{3});
    if (Host host = open(); true) {
      EXPECT_EQ(host.open<NewAccount>("account")["a"].ask(Add{5}), "300EUR5USD");
    }
    Host host = open();
    EXPECT_EQ(thrown_by([&] { host.open<Account>("account")["a"].ask(Get{}); }),
              "the history of account \"a\" cannot be read: Added has version 2, and this program knows only "
              "up to 1");
  });
}

TEST(Host, RefusesASecondHostOnAnEmbeddedStore) {
  on_embedded_stores([](const Open& open) {
    const Host host = open();
    EXPECT_TRUE(contains(thrown_by([&] { open(); }), "host has"));
  });
}

TEST(Host, RefusesABadNameAndCallsAfterItsEnd) {
  on_each_store([](const Open& open) {
    Host host = open();
    EXPECT_THROW(host.open<Counter>("a b"), std::invalid_argument);
    const auto counters = host.open<Counter>("counter");
    EXPECT_THROW(host.open<Account>("counter"), std::invalid_argument);
    EXPECT_THROW(entities::key(), std::logic_error);
    const auto counter = counters["a"];
    host.close();
    EXPECT_THROW(counter.ask(Get{}), ActorStopped);
    EXPECT_THROW(counters["b"].send(Add{1}), ActorStopped);
  });
}

TEST(Host, MayOutliveItsRuntimeAndLosesNoSend) {
  const Scratch scratch;
  {
    std::optional<Host> host;
    run({.loops = 2}, [&] {
      const auto accounts = host.emplace(scratch.file).open<Account>("account");
      accounts["a"].ask(script([](Account& account) { entities::remind(&account, "far off", 1h, Add{1}); }));
      for (int i = 0; i < 100; ++i) accounts["a"].send(Add{1});
    });
  }
  run({.loops = 1}, [&] {
    Host host(scratch.file);
    EXPECT_EQ(host.open<Account>("account")["a"].ask(Get{}), 100);
  });
}

}  // namespace
}  // namespace weft::test
