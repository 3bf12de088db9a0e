// Sends whose handlers cannot ask another entity.
#include "entities/sends.hpp"

namespace weft::test {
namespace {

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
    Disk disk = disk_that_fails_at_random(faulty, 4);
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

}  // namespace
}  // namespace weft::test
