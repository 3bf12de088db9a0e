// Activation, passivation, and what waits for the disk.
#include <numeric>

#include <weft/map_concurrent.hpp>
#include <weft/scope.hpp>

#include "entities/entities.hpp"

namespace weft::test {
namespace {

struct Census {
  int alive = 0;
  int started = 0;
};

struct Sequence {
  Census* census;
  std::vector<long> state{};

  void on_start() const {
    ++census->alive;
    ++census->started;
    dawdle();
  }
  void on_stop() const {
    dawdle();
    --census->alive;
  }
  void handle(Add add) { state.push_back(add.amount); }
  std::vector<long> handle(Get /*get*/) const { return state; }
};

TEST(Passivation, LosesDoublesAndReordersNothing) {
  for_seeds({.seeds = 50}, [] {
    Disk disk{.before_append = [](const auto& /*append*/) { dawdle(); }};
    Census census;
    Host host = disk.open();
    const auto sequences = host.open<Sequence>("sequence", {.max_active = 2, .idle_timeout = 2ms}, &census);
    std::vector<long> expected(30);
    std::iota(expected.begin(), expected.end(), 0);
    scope([&](Scope& tasks) {
      for (int key = 0; key < 5; ++key) {
        tasks.spawn_anywhere([&, key] {
          const auto kept = key % 2 == 0 ? sequences[key] : entities::Ref<Sequence>();
          for (const long number : expected) {
            (kept ? kept : sequences[key]).send(Add{number});
            dawdle();
          }
          EXPECT_EQ(sequences[key].ask(Get{}), expected);
        });
      }
    });
    EXPECT_GT(census.started, 10);
    sleep_for(20ms);
    EXPECT_EQ(census.alive, 0);
  });
}

TEST(Passivation, KeepsTheBusyAndEndsTheIdleInTime) {
  in_order([] {
    Census census;
    Host host{entities::Memory()};
    const auto sequences = host.open<Sequence>("sequence", {.max_active = 10, .idle_timeout = 100s}, &census);
    for (int key = 0; key < 200; ++key) {
      sequences[key].ask(Get{});
      sequences["busy"].ask(Get{});
    }
    sleep_for(99s);
    EXPECT_LE(census.started, 202);
    EXPECT_EQ(census.alive, 10);
    sleep_for(27s);
    EXPECT_EQ(census.alive, 0);
  });
}

TEST(Passivation, EndsTheEntitysTasks) {
  in_order([] {
    Host host{entities::Memory()};
    bool ended = false;
    host.open<Account>("account", {.idle_timeout = 1s})["a"].ask(script([&](Account& /*account*/) {
      spawn([&] {
        const auto noting = defer([&] { ended = true; });
        wait_for_ever();
      }).detach();
    }));
    sleep_for(2s);
    EXPECT_TRUE(ended);
  });
}

TEST(Durability, NothingLeavesBeforeWhatItDependsOnIsStored) {
  in_order([] {
    int appends = 0;
    Disk disk{.before_append = [&](const auto& /*append*/) {
      ++appends;
      sleep_for(10ms);
    }};
    Host host = disk.open();
    const auto accounts = host.open<Account>("account");
    const Stopwatch watch;
    accounts["a"].send(Add{5});
    EXPECT_EQ(accounts["a"].ask(Get{}), 5);
    EXPECT_EQ(watch.ms(), 10);
    accounts["a"].send(Add{1});
    EXPECT_THROW(accounts["a"].ask(Add{-7}), entities::Rejected);
    EXPECT_EQ(watch.ms(), 20);

    const Script asked = script([&](Account& /*account*/) { EXPECT_EQ(watch.ms(), 30); });
    accounts["a"].ask(script([&](Account& account) {
      account.handle(Add{1});
      accounts["b"].ask(asked);
    }));

    appends = 0;
    map_concurrent(std::vector<int>(100), 100, [&](int /*item*/) { accounts["a"].ask(Add{1}); });
    EXPECT_EQ(appends, 2);
  });
}

TEST(Durability, AFailedWriteFailsAllThatSawIt) {
  in_order([] {
    bool full = false;
    Disk disk{.before_append = [&](const auto& /*append*/) {
      sleep_for(1ms);
      if (std::exchange(full, false)) throw entities::StoreError("full");
    }};
    Host host = disk.open();
    const auto account = host.open<Account>("account")["a"];
    account.ask(Add{1});
    full = true;
    const auto failing = [&](auto message) {
      return spawn([&account, message] { return thrown_by([&] { account.ask(message); }); });
    };
    for (const auto& task : {failing(Add{10}), failing(Add{100}), failing(Get{}), failing(Add{-999})})
      EXPECT_EQ(task.get(), "full");
    EXPECT_EQ(account.ask(Add{1}), 2);
  });
}

TEST(Durability, ARequestThatWasStoredInPartIsNotRepeated) {
  in_order([] {
    Host host{entities::Memory()};
    const auto account = host.open<Account>("account")["a"];
    const Script failing = script([](Account& self) {
      self.handle(Add{1});
      entities::sync();
      self.handle(Add{10});
      fail_with("later");
    });
    EXPECT_EQ(thrown_by([&] { account.ask(failing, {.request_id = "r"}); }), "later");
    EXPECT_THROW(account.ask(failing, {.request_id = "r"}), entities::Interrupted);
    EXPECT_EQ(account.ask(Get{}), 1);

    const Script syncing_last = script([](Account& self) {
      self.handle(Add{1});
      entities::sync();
    });
    for (int tries = 0; tries < 2; ++tries) account.ask(syncing_last, {.request_id = "s"});
    EXPECT_EQ(account.ask(Get{}), 2);
  });
}

TEST(Durability, ARequestThatWasRejectedOrChangedNothingTakesNoEffectLater) {
  on_each_store([](const Open& open) {
    const Script rejects = script([](Account& self) {
      if (self.state == 0) throw entities::Rejected("\"no\"\n\xff");
    });
    const Script ignores = script([](Account& self) {
      if (self.state > 0) self.handle(Add{100});
    });
    const Script fails = script([](Account& self) {
      if (self.state == 0) fail_with("not now");
      self.handle(Add{10});
    });
    for (const long balance : {0, 15}) {
      Host host = open();
      const auto account = host.open<Account>("account")["a"];
      EXPECT_THROW(account.ask(Add{-1}, {.request_id = "overdraws"}), entities::Rejected);
      EXPECT_TRUE(
          thrown_by([&] { account.ask(rejects, {.request_id = "rejects"}); }).starts_with("\"no\"\n"));
      account.ask(ignores, {.request_id = "ignores"});
      EXPECT_EQ(account.ask(Get{}), balance);
      if (balance > 0) break;
      EXPECT_EQ(thrown_by([&] { account.ask(fails, {.request_id = "fails"}); }), "not now");
      account.ask(Add{5});
      account.ask(fails, {.request_id = "fails"});
      EXPECT_THROW(account.ask(Add{-1}, {.request_id = "overdraws"}), entities::Rejected);
    }
  });
}

TEST(Durability, OnlyAHandlersOwnTasksArePartOfItsTransaction) {
  in_order([] {
    Host host{entities::Memory()};
    const auto accounts = host.open<Account>("account");
    accounts["a"].ask(script([&](Account& /*self*/) {
      spawn([&] {
        sleep_for(5ms);
        accounts["older"].send(Add{1});
        accounts["older"].ask(Get{});
      }).detach();
    }));
    const Script rejected = script([&](Account& self) {
      self.handle(Add{100});
      spawn([&] { accounts["own"].send(Add{1}); }).get();
      sleep_for(10ms);
      throw entities::Rejected("no");
    });
    EXPECT_THROW(accounts["a"].ask(rejected), entities::Rejected);
    sleep_for(1s);
    EXPECT_EQ(accounts["a"].ask(Get{}), 0);
    EXPECT_EQ(accounts["older"].ask(Get{}), 1);
    EXPECT_EQ(accounts["own"].ask(Get{}), 0);
  });
}

TEST(Durability, RequestIdsAreBoundedButNoneOfTheLastMinuteIsForgotten) {
  in_order([] {
    Host host{entities::Memory()};
    const auto account = host.open<Account>("account", {.remembered_requests = 2})["a"];
    for (const char* id : {"a", "b", "c", "a"}) account.ask(Add{1}, {.request_id = id});
    EXPECT_EQ(account.ask(Get{}), 3);
    sleep_for(61s);
    for (const char* id : {"d", "c", "a"}) account.ask(Add{1}, {.request_id = id});
    EXPECT_EQ(account.ask(Get{}), 5);
  });
}

TEST(Failure, StaysWithItsKeyWhichBacksOff) {
  in_order([] {
    int loads = 0;
    Disk disk{.on_load = [&](std::string_view key, entities::store::History& history) {
      if (key != "bad" || loads > 1000) return;
      ++loads;
      history.lines = "event\tAdded\t1\t{\"amount\":tr";
    }};
    Host host = disk.open();
    const auto accounts = host.open<Account>("account");
    for (int i = 1; i <= 1000; ++i) {
      EXPECT_THROW(accounts["bad"].ask(Get{}), entities::CorruptHistory);
      EXPECT_EQ(accounts["good"].ask(Add{1}), i);
      sleep_for(1ms);
    }
    EXPECT_EQ(loads, 7);
    loads = 1001;
    sleep_for(1s);
    EXPECT_EQ(accounts["bad"].ask(Get{}), 0);
  });
}

TEST(Failure, OfAChangeThatIsTooLargeOrOfACycleIsClear) {
  struct Hoard {
    std::string state;
    std::size_t handle(Add add) { return (state += std::string(add.amount, 'x')).size(); }
  };
  in_order([] {
    Host host{entities::Memory()};
    const auto hoard = host.open<Hoard>("hoard")["a"];
    EXPECT_THROW(hoard.ask(Add{9 << 20}), std::length_error);
    EXPECT_EQ(hoard.ask(Add{1}), 1);
    const auto account = host.open<Account>("account")["a"];
    EXPECT_THROW(account.ask(script([&](Account& /*self*/) { account.ask(Get{}); })), Deadlock);
  });
}

}  // namespace
}  // namespace weft::test
