// Sends whose writes fail.
#include "entities/sends.hpp"

namespace weft::test {
namespace {

TEST(Send, IsStoredOnceTheDiskHasRoomWithNoFurtherMessage) {
  in_order([] {
    const Reports reports;
    bool full = false;
    Disk disk = disk_that_fills(full);
    Host host = disk.open();
    const auto accounts = host.open<Account>("account", {.idle_timeout = 1s});
    accounts["a"].ask(Add{1});
    full = true;
    for (const long amount : {2, 3, 4}) accounts["a"].send(Add{amount});
    sleep_for(1min);
    EXPECT_TRUE(contains(reports.lines().at(0), "full"));
    EXPECT_EQ(thrown_by([&] { accounts["a"].send(Add{100}); }), "full");
    EXPECT_EQ(thrown_by([&] { accounts["a"].ask(Get{}); }), "full");
    EXPECT_EQ(accounts["b"].ask(Get{}), 0);
    full = false;
    sleep_for(2s);
    EXPECT_EQ(amounts_of(accounts["a"]), (std::vector<long>{1, 2, 3, 4}));
  });
}

TEST(Send, ThatChangedNothingIsHandledAgainIfWhatItSawWasNotStored) {
  in_order([] {
    const Reports reports;
    bool full = true;
    Disk disk = disk_that_fills(full);
    Host host = disk.open();
    const auto account = host.open<Account>("account")["a"];
    const Script top_up = script([](Account& self) {
      if (self.state == 0) self.handle(Add{5});
    });
    account.ask(Get{});
    const auto asking = spawn([&] { return thrown_by([&] { account.ask(Add{1}); }); });
    sleep_for(100us);
    account.send(top_up);
    EXPECT_EQ(asking.get(), "full");
    full = false;
    EXPECT_EQ(account.ask(Get{}), 5);
  });
}

TEST(Send, IsTriedOnceMoreWhenTheHostClosesAndThenReported) {
  for (const bool stays_full : {false, true}) {
    in_order([&] {
      const Reports reports;
      bool full = true;
      Disk disk = disk_that_fills(full);
      if (Host host = disk.open(); true) {
        const auto account = host.open<Account>("account")["a"];
        account.send(Add{1});
        account.send(Add{2});
        sleep_for(10s);
        full = stays_full;
      }
      EXPECT_EQ(contains(reports.lines().back(), "2 sent messages could not be stored"), stays_full);
      Host host = disk.open();
      EXPECT_EQ(host.open<Account>("account")["a"].ask(Get{}), stays_full ? 0 : 3);
    });
  }
}

TEST(Send, ThatAsksAnotherEntityIsStoredWhenTheHostCloses) {
  in_order([] {
    const Reports reports;
    bool full = true;
    Disk disk = disk_that_fills(full);
    if (Host host = disk.open(); true) {
      const auto accounts = host.open<Account>("account");
      const Script asking =
          script([](Account& self) { self.handle(Add{entities::all<Account>()["other"].ask(Get{}) + 1}); });
      for (int key = 0; key < 4; ++key) accounts[key].send(asking);
      sleep_for(10s);
      full = false;
    }
    Host host = disk.open();
    const auto accounts = host.open<Account>("account");
    for (int key = 0; key < 4; ++key) EXPECT_EQ(accounts[key].ask(Get{}), 1);
  });
}

TEST(Send, OutlastsAnErasureThatFails) {
  in_order([] {
    const Reports reports;
    bool full = true;
    bool corrupt = false;
    Disk disk = disk_that_fills(full);
    disk.on_load = [&](auto /*key*/, entities::store::History& history) {
      if (corrupt) history.damage = "bits have flipped";
    };
    Host host = disk.open();
    const auto account = host.open<Account>("account")["a"];
    account.send(Add{1});
    sleep_for(1s);
    corrupt = true;
    sleep_for(1min);
    EXPECT_EQ(thrown_by([&] { account.erase(); }), "full");
    full = corrupt = false;
    sleep_for(1min);
    EXPECT_EQ(account.ask(Get{}), 1);
  });
}

TEST(Send, ThatErasesANewEntityTakesEffectOnceWhicheverWriteFails) {
  for (const int failing : {1, 2}) {
    in_order([&] {
      const Reports reports;
      int appends = 0;
      Disk disk{.after_append = [&] {
        if (++appends == failing) throw entities::StoreError("fault");
      }};
      Host host = disk.open();
      const auto accounts = host.open<Account>("account");
      accounts["once"].send(script([&](Account& /*self*/) {
        accounts["to"].send(Add{1});
        entities::erase();
      }));
      sleep_for(1min);
      EXPECT_EQ(accounts["to"].ask(Get{}), 1);
      EXPECT_EQ(accounts.keys().to_vector(), Lines{"to"});
    });
  }
}

TEST(Send, TakesEffectOnceAndInOrderThroughAnyFailures) {
  for_seeds({.seeds = 100}, [] {
    const Reports reports;
    bool faulty = true;
    Disk disk = disk_that_fails_at_random(faulty, 6);
    Host host = disk.open();
    const auto accounts = host.open<Account>("account", {.max_active = 2});
    std::array<std::vector<long>, 3> accepted;
    for (long amount = 1; amount <= 60; ++amount) {
      const std::size_t key = testing::random(3);
      try {
        if (testing::random(8) == 0) accounts[key].send(Add{-10'000});
        accounts[key].send(Add{amount});
        accepted[key].push_back(amount);
      } catch (const entities::StoreError&) {
        sleep_for(20ms);
      }
      if (testing::random(3) == 0) dawdle();
    }
    faulty = false;
    sleep_for(1min);
    for (std::size_t key = 0; key < 3; ++key) EXPECT_EQ(amounts_of(accounts[key]), accepted[key]);
  });
}

}  // namespace
}  // namespace weft::test
