// The order of an entity's sends and calls.
#include <weft/map_concurrent.hpp>

#include "entities/entities.hpp"

namespace weft::test {
namespace {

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
