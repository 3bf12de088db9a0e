// Sends whose writes fail, and the order of an entity's sends and calls.
#include <weft/flow.hpp>
#include <weft/map_concurrent.hpp>

#include "entities/entities.hpp"

namespace weft::test {
namespace {

std::vector<long> amounts_of(const entities::Ref<Account>& account) {
  return account.events({.follow = false})
      .map([](const auto& stored) { return std::get<Added>(stored.event).amount; })
      .to_vector();
}

/// Each append takes a millisecond, and fails while `full` is set.
Disk disk_that_fills(const bool& full) {
  return {.before_append = [&full](const auto& /*append*/) {
    sleep_for(1ms);
    if (full) throw entities::StoreError("full");
  }};
}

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

/// Asks the entity "other", and then adds one.
Script ask_other_and_add() {
  return script([](Account& self) {
    entities::all<Account>()["other"].ask(Get{});
    self.handle(Add{1});
  });
}

/// The entity "other" cannot be loaded while `broken` is set.
Disk disk_that_loses_other(const bool& broken) {
  return {.on_load = [&broken](std::string_view key, auto& /*history*/) {
    if (broken && key == "other") throw entities::StoreError("unreadable");
  }};
}

TEST(Send, WhoseHandlerGetsAnotherEntitysStoreErrorIsTriedAgainAlsoAfterARestart) {
  in_order([] {
    const Reports reports;
    bool broken = true;
    Disk disk = disk_that_loses_other(broken);
    if (Host host = disk.open(); true) {
      const auto account = host.open<Account>("account")["a"];
      account.send(ask_other_and_add());
      account.send(ask_other_and_add());
      EXPECT_EQ(account.ask(Add{10}), 10);
      EXPECT_TRUE(contains(reports.lines().at(0), "unreadable"));
      sleep_for(1min);
    }
    broken = false;
    Host host = disk.open();
    const auto account = host.open<Account>("account")["a"];
    sleep_for(1h);
    EXPECT_EQ(amounts_of(account), (std::vector<long>{10, 1, 1}));
  });
}

struct Remind {
  int count = 0;
};
BOOST_DESCRIBE_STRUCT(Remind, (), (count))

struct Cross {};

/// It has no events, so a handler that fails before it changes the state does not have it loaded again.
struct Asker {
  long state = 0;

  /// Asks the entity "other" and the one that is named, and then adds the amount.
  void handle(const Transfer& transfer) {
    entities::all<Asker>()["other"].ask(Get{});
    entities::all<Asker>()[transfer.to].ask(Get{});
    if (transfer.amount < 0) fail_with("negative");
    state += transfer.amount;
  }
  /// Adds ten in each of so many reminders.
  void handle(Remind remind) {
    for (int i = 0; i < remind.count; ++i) entities::remind(this, std::to_string(i), 1ms, Add{10});
  }
  /// Sends each of "a" and "b" a message that asks the other.
  void handle(Cross /*cross*/) const {
    entities::all<Asker>()["a"].send(Transfer{"b", 1});
    entities::all<Asker>()["b"].send(Transfer{"a", 1});
  }
  void handle(Add add) { state += add.amount; }
  long handle(Get /*get*/) const { return state; }
};

/// Returns how many were accepted.
long send_until_refused(const entities::Ref<Asker>& asker, const Transfer& message = {"other", 1}) {
  long accepted = 0;
  for (; accepted < 5000; ++accepted) {
    try {
      asker.send(message);
    } catch (const entities::StoreError& error) {
      EXPECT_TRUE(contains(error.what(), "1000 sent messages")) << error.what();
      break;
    }
  }
  EXPECT_GE(accepted, 1000);
  EXPECT_LT(accepted, 5000);
  return accepted;
}

TEST(Send, IsRefusedWhileAThousandWaitForAnotherTryAndAllElseGoesOn) {
  in_order([] {
    const Reports reports;
    bool broken = true;
    Disk disk = disk_that_loses_other(broken);
    long accepted = 0;
    if (Host host = disk.open(); true) {
      const auto asker = host.open<Asker>("asker")["a"];
      accepted = send_until_refused(asker);
      asker.ask(Remind{1000});
      sleep_for(5ms);
      EXPECT_EQ(asker.ask(Get{}), 10'000);
    }
    Host host = disk.open();
    const auto asker = host.open<Asker>("asker")["a"];
    EXPECT_THROW(asker.send(Add{1}), entities::StoreError);
    broken = false;
    sleep_for(1min);
    asker.send(Add{1});
    EXPECT_EQ(asker.ask(Get{}), 10'001 + accepted);
  });
}

TEST(Send, IsAcceptedAgainOnceAnEntityThatRefusesItIsErased) {
  in_order([] {
    const Reports reports;
    const bool broken = true;
    Disk disk = disk_that_loses_other(broken);
    Host host = disk.open();
    const auto asker = host.open<Asker>("asker")["a"];
    send_until_refused(asker);
    asker.erase();
    asker.send(Add{1});
    EXPECT_EQ(asker.ask(Get{}), 1);
  });
}

TEST(Send, ThatWasPostponedEndsAtAnExceptionOfItsOwnHandler) {
  in_order([] {
    const Reports reports;
    bool broken = true;
    Disk disk = disk_that_loses_other(broken);
    Host host = disk.open();
    const auto asker = host.open<Asker>("asker")["a"];
    const long accepted = send_until_refused(asker, {"other", -1});
    broken = false;
    sleep_for(1min);
    EXPECT_EQ(
        std::ranges::count_if(reports.lines(), [](const auto& line) { return contains(line, "negative"); }),
        accepted);
    asker.send(Add{1});
    EXPECT_EQ(asker.ask(Get{}), 1);
  });
}

TEST(Send, ToTwoEntitiesThatAskEachOtherTakesEffectAfterBothHaveRefusedMore) {
  in_order([] {
    const Reports reports;
    bool broken = true;
    Disk disk = disk_that_loses_other(broken);
    Host host = disk.open();
    const auto askers = host.open<Asker>("asker");
    const long to_a = send_until_refused(askers["a"], {"b", 1});
    const long to_b = send_until_refused(askers["b"], {"a", 1});
    askers["third"].ask(Cross{});
    sleep_for(1ms);
    broken = false;
    sleep_for(1min);
    EXPECT_EQ(askers["a"].ask(Get{}), to_a + 1);
    EXPECT_EQ(askers["b"].ask(Get{}), to_b + 1);
  });
}

TEST(Send, IsNotLostWhenTheEntityThatItAsksCausesItsRetry) {
  in_order([] {
    const Reports reports;
    bool full = true;
    Disk disk = disk_that_fills(full);
    Host host = disk.open();
    const auto accounts = host.open<Account>("account");
    accounts["a"].send(ask_other_and_add());
    sleep_for(10ms);
    full = false;
    accounts["other"].ask(script([&](Account& /*self*/) { accounts["a"].ask(Get{}); }));
    sleep_for(1min);
    EXPECT_EQ(accounts["a"].ask(Get{}), 1);
  });
}

TEST(Send, ThatAsksAnotherEntityTakesEffectOnceThroughAnyFailures) {
  for_seeds({.seeds = 100}, [] {
    const Reports reports;
    bool faulty = true;
    const auto trouble = [&] {
      dawdle();
      if (faulty && testing::random(4) == 0) throw entities::StoreError("fault");
    };
    Disk disk{.before_append = [&](const auto& /*append*/) { trouble(); },
              .after_append = trouble,
              .on_load = [&](auto /*key*/, auto& /*history*/) { trouble(); }};
    Host host = disk.open();
    const auto accounts = host.open<Account>("account", {.max_active = 2});
    const Script asking = ask_other_and_add();
    std::array<long, 2> accepted{};
    for (int round = 0; round < 40; ++round) {
      const std::size_t key = testing::random(2);
      try {
        accounts["other"].send(Add{1});
        accounts[key].send(asking);
        ++accepted[key];
      } catch (const entities::StoreError&) {
        sleep_for(20ms);
      }
    }
    faulty = false;
    sleep_for(1h);
    for (std::size_t key = 0; key < 2; ++key) EXPECT_EQ(accounts[key].ask(Get{}), accepted[key]);
  });
}

TEST(Send, FromAnEntitysTaskGetsTheStoreErrorThatItsHandlerGot) {
  in_order([] {
    bool broken = true;
    Disk disk = disk_that_loses_other(broken);
    Host host = disk.open();
    const auto accounts = host.open<Account>("account");
    Task<std::string> sending;
    accounts["a"].ask(script([&](Account& /*self*/) {
      sending = spawn([&] {
        sleep_for(1ms);
        return thrown_by([&] { accounts["b"].send(ask_other_and_add()); });
      });
    }));
    EXPECT_EQ(sending.get(), "unreadable");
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

TEST(Send, ToACorruptEntityKeepsItsSenderNeitherFromOthersNorFromErasingIt) {
  in_order([] {
    const Reports reports;
    bool corrupt = true;
    Disk disk{.before_append = [&](const auto& append) { corrupt = corrupt && !append.erases; },
              .on_load =
                  [&](std::string_view key, entities::store::History& history) {
                    if (corrupt && key == "bad") history.damage = "bits have flipped";
                  }};
    Host host = disk.open();
    const auto accounts = host.open<Account>("account");
    accounts["a"].ask(script([&](Account& /*self*/) {
      accounts["bad"].send(Add{1});
      for (long round = 1; round <= 100; ++round) {
        accounts["good"].send(Add{1});
        EXPECT_EQ(accounts["good"].ask(Get{}), round);
      }
      EXPECT_THROW(accounts["bad"].ask(Get{}), entities::CorruptHistory);
      accounts["bad"].erase();
      EXPECT_EQ(accounts["bad"].ask(Get{}), 1);
    }));
  });
}

/// It cannot start with a negative state.
struct Fragile {
  long state = 0;
  void on_start() const {
    if (state < 0) fail_with("cannot start");
  }
  long handle(Add add) { return state += add.amount; }
};

TEST(Send, ToAnEntityThatCannotStartDoesNotKeepItFromBeingErased) {
  in_order([] {
    const Reports reports;
    Host host{entities::Memory()};
    const auto accounts = host.open<Account>("account");
    const auto fragile = host.open<Fragile>("fragile", {.idle_timeout = 1s})["f"];
    fragile.ask(Add{-1});
    sleep_for(1min);
    accounts["a"].ask(script([&](Account& /*self*/) {
      fragile.send(Add{5});
      fragile.erase();
      EXPECT_EQ(fragile.ask(Add{0}), 5);
    }));
  });
}

TEST(Send, TakesEffectOnceAndInOrderThroughAnyFailures) {
  for_seeds({.seeds = 100}, [] {
    const Reports reports;
    bool faulty = true;
    const auto trouble = [&] {
      dawdle();
      if (faulty && testing::random(6) == 0) throw entities::StoreError("fault");
    };
    Disk disk{.before_append = [&](const auto& /*append*/) { trouble(); },
              .after_append = trouble,
              .on_load = [&](auto /*key*/, auto& /*history*/) { trouble(); }};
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

TEST(Send, FromAnEntityComesBeforeItsLaterAsk) {
  on_each_store([](const Open& open) {
    Host host = open();
    const auto accounts = host.open<Account>("account");
    const Script send_and_ask = script([&](Account& /*self*/) {
      const auto own = accounts[entities::key() + " own"];
      for (long round = 1; round <= 3; ++round) {
        const long shared = accounts["shared"].ask(Get{});
        own.send(Add{1});
        accounts["shared"].send(Add{1});
        EXPECT_EQ(own.ask(Get{}), round);
        EXPECT_GT(accounts["shared"].ask(Get{}), shared);
      }
    });
    map_concurrent(std::views::iota(0, 20), 20, [&](int key) { accounts[key].ask(send_and_ask); });
    EXPECT_EQ(accounts["shared"].ask(Get{}), 60);
  });
}

TEST(Send, ComesFirstAlsoAfterARestartAndBehindALongBacklog) {
  in_order([] {
    const Reports reports;
    bool corrupt = true;
    Disk disk{.on_load = [&](std::string_view key, entities::store::History& history) {
      if (corrupt && key == "to") history.damage = "bits have flipped";
    }};
    if (Host host = disk.open(); true) {
      const auto from = host.open<Account>("account")["from"];
      from.ask(Add{2000});
      for (int i = 0; i < 1500; ++i) from.ask(Transfer{"to", 1});
    }
    Host host = disk.open();
    const auto accounts = host.open<Account>("account");
    sleep_for(1h);
    corrupt = false;
    accounts["to"].erase();
    accounts["from"].ask(script([&](Account& /*self*/) { EXPECT_EQ(accounts["to"].ask(Get{}), 1500); }));
    sleep_for(1h);
    EXPECT_EQ(accounts["to"].ask(Get{}), 1500);
  });
}

TEST(Send, WhoseHandlerSendsAndAsksDoesNotWaitForTheRelay) {
  in_order([] {
    Host host{entities::Memory()};
    const auto accounts = host.open<Account>("account");
    Event done;
    const Script second = script([&](Account& /*self*/) {
      accounts["c"].send(Add{1});
      EXPECT_EQ(accounts["c"].ask(Get{}), 1);
      done.set();
    });
    accounts["a"].ask(script([&](Account& /*self*/) { accounts["b"].send(second); }));
    EXPECT_TRUE(done.wait_for(10ms));
  });
}

}  // namespace
}  // namespace weft::test
