// Messages between entities, and reminders.
#include <weft/flow.hpp>
#include <weft/scope.hpp>

#include "entities/entities.hpp"

namespace weft::test {
namespace {

TEST(Relay, ConservesMoneyThroughFailedWritesAndRestarts) {
  for_seeds({.seeds = 40}, [] {
    const Reports reports;
    bool faulty = false;
    const auto trouble = [&] {
      dawdle();
      if (faulty && testing::random(8) == 0) throw entities::StoreError("fault");
    };
    Disk disk{.before_append = [&](const auto& /*append*/) { trouble(); }, .after_append = trouble};
    std::array<long, 4> expected{100, 100, 100, 100};
    for (int life = 0; life < 4; ++life) {
      Host host = disk.open();
      const auto accounts = host.open<Account>("account", {.max_active = 3});
      for (std::size_t key = 0; life == 0 && key < 4; ++key) accounts[key].ask(Add{100});
      faulty = true;
      scope([&](Scope& tasks) {
        for (int number = 0; number < 12; ++number) {
          tasks.spawn_anywhere([&, id = std::to_string(life * 100 + number)] {
            const std::size_t from = testing::random(4);
            const std::size_t to = testing::random(4);
            while (thrown_by([&] {
                     accounts[from].ask(Transfer{std::to_string(to), 2}, {.request_id = id});
                   }) == "fault")
              dawdle();
            expected[from] -= 2;
            expected[to] += 2;
          });
        }
      });
      if (life < 3) continue;
      faulty = false;
      sleep_for(1min);
      for (std::size_t key = 0; key < 4; ++key) EXPECT_EQ(accounts[key].ask(Get{}), expected[key]);
    }
  });
}

TEST(Relay, DeliversInOrderAlsoFromAnEntityThatErasesItself) {
  on_each_store([](const Open& open) {
    if (Host host = open(); true) {
      host.open<Account>("account")["from"].ask(script([](Account& /*account*/) {
        for (long amount = 1; amount <= 1000; ++amount) entities::all<Account>()["to"].send(Add{amount});
        entities::erase();
      }));
    }
    Host host = open();
    const auto accounts = host.open<Account>("account");
    long expected = 0;
    accounts["to"].events().take(1000).for_each(
        [&](const auto& stored) { EXPECT_EQ(std::get<Added>(stored.event).amount, ++expected); });
    sleep_for(20ms);
    EXPECT_EQ(accounts["to"].ask(Get{}), 500'500);
    EXPECT_EQ(accounts.keys().to_vector(), Lines{"to"});
  });
}

TEST(Relay, GoesPastAReceiverThatIsCorruptAndComesBackForIt) {
  in_order([] {
    const Reports reports;
    bool corrupt = true;
    Disk disk{.on_load = [&](std::string_view key, entities::store::History& history) {
      if (corrupt && key == "bad") history.damage = "bits have flipped";
    }};
    Host host = disk.open();
    const auto accounts = host.open<Account>("account");
    accounts["a"].ask(Add{100});
    for (int round = 1; round <= 3; ++round) {
      for (const char* to : {"bad", "good"}) accounts["a"].ask(Transfer{to, 1});
      sleep_for(100ms);
      EXPECT_EQ(accounts["good"].ask(Get{}), round);
    }
    EXPECT_TRUE(contains(reports.lines().at(0), "bits have flipped"));
    corrupt = false;
    sleep_for(30s);
    EXPECT_EQ(accounts["bad"].ask(Get{}), 3);
    EXPECT_EQ(accounts["good"].ask(Get{}), 3);
  });
}

TEST(Relay, TriesAFailingMessageAgainButNotARejectedOne) {
  in_order([] {
    const Reports reports;
    Host host{entities::Memory()};
    const auto accounts = host.open<Account>("account");
    int tries = 0;
    const Script flaky = script([&](Account& account) {
      account.handle(Add{10});
      if (++tries < 4) fail_with("not yet");
    });
    accounts["a"].ask(script([&](Account& /*account*/) {
      accounts["b"].send(Add{-1});
      accounts["b"].send(flaky);
      accounts["b"].send(Add{1});
    }));
    sleep_for(5ms);
    EXPECT_EQ(accounts["b"].ask(Get{}), 1);
    sleep_for(1h);
    EXPECT_EQ(accounts["b"].ask(Get{}), 11);
    EXPECT_EQ(reports.lines(), (Lines{"account \"b\": overdrawn", "account \"b\": not yet",
                                      "account \"b\": not yet", "account \"b\": not yet"}));
  });
}

TEST(Relay, LosesNoMessageWhoseHandlerAsksFirst) {
  in_order([] {
    const Reports reports;
    const entities::Memory memory;
    int tries = 0;
    const Script asking = script([&](Account& account) {
      sleep_for(10ms);
      entities::all<Account>()["rates"].ask(Get{});
      if (++tries == 1) fail_with("after the ask");
      account.handle(Add{1});
    });
    for (int life = 0; life < 3; ++life) {
      Host host(memory);
      const auto accounts = host.open<Account>("account");
      if (life == 0) accounts["a"].ask(script([&](Account& /*account*/) { accounts["b"].send(asking); }));
      sleep_for(life == 2 ? 1s : 5ms);
      if (life < 2) continue;
      EXPECT_EQ(accounts["b"].ask(Get{}), 1);
    }
    EXPECT_EQ(reports.lines(), Lines{"account \"b\": after the ask"});
  });
}

TEST(Relay, TriesAgainAMessageWhoseErasureCouldNotBeStored) {
  in_order([] {
    bool failed = false;
    Disk disk{.before_append = [&](const entities::store::Append& append) {
      if (append.erases && !std::exchange(failed, true)) throw entities::StoreError("full");
    }};
    Host host = disk.open();
    const auto accounts = host.open<Account>("account");
    accounts["b"].ask(Add{5});
    const Script erasing = script([](Account& /*account*/) { entities::erase(); });
    accounts["a"].ask(script([&](Account& /*account*/) { accounts["b"].send(erasing); }));
    sleep_for(1s);
    EXPECT_TRUE(failed);
    EXPECT_EQ(accounts["b"].ask(Get{}), 0);
  });
}

TEST(Reminder, DoesNotBringBackAnEntityThatHasBeenErased) {
  struct Session {
    int* expiries;
    bool state = false;
    void on_start() {
      if (!std::exchange(state, true)) entities::remind(this, "expiry", 50ms, Add{});
    }
    void handle(Add /*add*/) const {
      ++*expiries;
      entities::erase();
    }
    void handle(Get /*get*/) const {}
  };
  in_order([] {
    int expiries = 0;
    Host host{entities::Memory()};
    const auto sessions = host.open<Session>("session", {}, &expiries);
    sessions["expires"].ask(Get{});
    sessions["erased"].ask(Get{});
    sessions["erased"].erase();
    sleep_for(1s);
    EXPECT_EQ(expiries, 1);
    EXPECT_EQ(sessions.keys().to_vector(), Lines{});
  });
}

TEST(Reminder, FiresOnceAfterARestartWithNoMessageToItsEntity) {
  on_each_store([](const Open& open) {
    if (Host host = open(); true) {
      host.open<Account>("account")["a"].ask(script([](Account& account) {
        entities::remind(&account, "kept", 1h, Add{100});
        entities::remind(&account, "kept", 50ms, Add{1});
        entities::remind(&account, "cancelled", 1ms, Add{10});
        entities::cancel_reminder("cancelled");
      }));
    }
    for (int life = 0; life < 2; ++life) {
      Host host = open();
      const auto accounts = host.open<Account>("account");
      EXPECT_EQ(accounts.events().take(1).to_vector().size(), 1);
      sleep_for(60ms);
      EXPECT_EQ(accounts["a"].ask(Get{}), 1);
    }
  });
}

TEST(Reminder, RepeatsOnTimeAndCountsMissedPeriodsAsOne) {
  in_order([] {
    const entities::Memory memory;
    if (Host host(memory); true) {
      const auto account = host.open<Account>("account", {.idle_timeout = 1s})["a"];
      account.ask(script([](Account& self) { entities::remind_every(&self, "tick", 10s, Add{1}); }));
      sleep_for(29'990ms);
      EXPECT_EQ(account.ask(Get{}), 2);
      sleep_for(20ms);
      EXPECT_EQ(account.ask(Get{}), 3);
    }
    sleep_for(1h);
    Host host(memory);
    const auto account = host.open<Account>("account")["a"];
    sleep_for(11s);
    EXPECT_EQ(account.ask(Get{}), 5);
    account.erase();
    sleep_for(1min);
    EXPECT_EQ(account.ask(Get{}), 0);
  });
}

TEST(Reminder, ThatIsPutOffFiresAtItsLastTimeAndTheirNumberIsBounded) {
  in_order([] {
    Host host{entities::Memory()};
    const auto account = host.open<Account>("account")["a"];
    const Script put_off = script([](Account& self) { entities::remind(&self, "timeout", 10s, Add{1}); });
    for (int i = 0; i < 30; ++i, sleep_for(1s)) account.ask(put_off);
    sleep_for(8990ms);
    EXPECT_EQ(account.ask(Get{}), 0);
    sleep_for(20ms);
    EXPECT_EQ(account.ask(Get{}), 1);

    const Script flood = script([](Account& self) {
      for (int i = 0; i <= 1000; ++i) entities::remind(&self, std::to_string(i), 1s, Add{1});
    });
    EXPECT_THROW(account.ask(flood), std::length_error);
    const Script reserved = script([](Account& self) { entities::remind(&self, "weft:send 1", 1s, Add{1}); });
    EXPECT_THROW(account.ask(reserved), std::invalid_argument);
    account.ask(put_off);
    sleep_for(1min);
    EXPECT_EQ(account.ask(Get{}), 2);
  });
}

}  // namespace
}  // namespace weft::test
