// Nothing that a sender does makes a mailbox grow without limit.
#include <weft/runtime.hpp>
#include <weft/scope.hpp>

#include "actors.hpp"

namespace weft::test {
namespace {

constexpr std::size_t mebibyte = std::size_t{1} << 20;

/// It counts as large, and takes no memory.
template <bool Urgent = false>
struct Bulk {
  static constexpr bool urgent = Urgent;
  std::size_t size;
  std::size_t bytes() const noexcept { return size; }
};

struct Store : Doer {
  using Doer::handle;
  std::size_t* total;

  template <bool Urgent>
  void add(Bulk<Urgent> bulk) const {
    *total += bulk.size;
  }
  void handle(Bulk<> bulk) const { add(bulk); }
  void handle(Bulk<true> bulk) const { add(bulk); }
};

ActorRef<Store> held_store(const ActorOptions& options, std::size_t& total, Event& go) {
  const auto store = spawn_actor<Store>(options, Doer{}, &total);
  store.send(Do([&go] { go.wait(); }));
  settle();
  return store;
}

TEST(Bounds, ADefaultMailboxHolds64MiBOfLargeMessagesInEachLane) {
  in_order([] {
    Event go;
    std::size_t total = 0;
    const auto store = held_store({}, total, go);
    for (int i = 0; i < 64; ++i) {
      ASSERT_TRUE(store.try_send(Bulk<>{mebibyte}) && store.try_send(Bulk<true>{mebibyte}) &&
                  store.try_send(i));
    }
    EXPECT_TRUE(store.try_send(Bulk<>{mebibyte}).full());
    EXPECT_TRUE(store.try_send(Bulk<true>{mebibyte}).full());
    const auto sender = spawn([&] { store.send(Bulk<>{500 * mebibyte}); });
    settle();
    EXPECT_TRUE(store.try_send(1).full()) << "a small message has overtaken a sender that waits";
    go.set();
    sender.get();
    store.ask(0);
    EXPECT_EQ(total, 628 * mebibyte);
    EXPECT_EQ(store.stats().queued, 0);
  });
}

TEST(Bounds, AnOverdraftHasACeilingInBytes) {
  struct Case {
    ActorOptions options;
    std::size_t accepted;
  };
  for (const Case& each :
       {Case{{.capacity = 16, .capacity_bytes = mebibyte}, 17 * mebibyte}, Case{{}, 320 * mebibyte},
        Case{{.capacity_bytes = mebibyte, .max_overdraft_bytes = mebibyte}, 2 * mebibyte}}) {
    in_order([&] {
      std::size_t total = 0;
      const auto store = spawn_actor<Store>(each.options, Doer{}, &total);
      const auto helper = doer();
      const Do flood = [&] {
        for (;;) store.send(Bulk<>{mebibyte / 16});
      };
      EXPECT_THROW(store.ask(flood), Deadlock);
      store.ask(0);
      EXPECT_EQ(std::exchange(total, 0), each.accepted);
      EXPECT_THROW(store.ask(Do([&] { helper.ask(flood); })), Deadlock);
      store.ask(0);
      EXPECT_EQ(total, each.accepted);
    });
  }
}

TEST(Bounds, TimersWaitAtTheCeilingInOrderAndNoneIsLost) {
  for (const WhenFull policy : {WhenFull::wait, WhenFull::reject, WhenFull::drop_oldest}) {
    in_order([&] {
      constexpr int timers = sanitized ? 2000 : 100'000;
      Event go;
      Numbers seen;
      const auto actor = doer({.capacity = 16, .when_full = policy, .max_overdraft = 4}, &seen);
      hold(actor, go);
      for (int i = 0; i < timers; ++i) actor.send_after(1ms, i);
      sleep_for(1s);
      EXPECT_EQ(actor.stats().waiting, timers - 20);
      EXPECT_THROW(actor.send_after(1ms, -1), MailboxFull);
      go.set();
      sleep_for(1s);
      EXPECT_EQ(seen, up_to(timers));
      EXPECT_NO_THROW(actor.send_after(1ms, 0));
      sleep_for(1s);
    });
  }
}

TEST(Bounds, TimersHaveACeilingInBytesAndAreHandledByAnActorThatStops) {
  in_order([] {
    Event go;
    std::size_t total = 0;
    const auto store = held_store({.capacity_bytes = mebibyte, .max_overdraft_bytes = mebibyte}, total, go);
    for (int i = 0; i < 10; ++i) store.send_after(1ms, Bulk<>{mebibyte});
    sleep_for(1s);
    EXPECT_EQ(store.stats().waiting, 8);
    store.stop();
    go.set();
    store.join();
    EXPECT_EQ(total, 10 * mebibyte);
  });
}

TEST(Bounds, AsksThatTimeOutAndAreRetriedTakeTheCapacityAndOneEach) {
  struct Database {
    static void handle(const Token& /*query*/) { sleep_for(1ms); }
  };
  const auto overload = [] {
    constexpr int callers = 200;
    constexpr int capacity = 64;
    std::atomic<int> alive{0};
    std::atomic<int> timeouts{0};
    const auto database = spawn_actor<Database>({.capacity = capacity});
    scope([&](Scope& tasks) {
      for (int i = 0; i < callers; ++i) {
        tasks.spawn_on(i % 2, [&] {
          for (int attempt = 0; attempt < 20; ++attempt) {
            try {
              with_timeout(2ms, [&] { database.ask(Token(alive)); });
            } catch (const TimedOut&) {
              ++timeouts;
            }
            ASSERT_LE(alive, capacity + callers + 1);
          }
        });
      }
    });
    EXPECT_GT(timeouts, 1000);
    database.kill();
    database.join();
  };
  for_seeds({.seeds = 3}, overload);
  run({.loops = 2}, overload);
}

TEST(Bounds, ATimersMessageTakesNoBytesFromOtherSenders) {
  in_order([] {
    Event go;
    std::size_t total = 0;
    const auto store = held_store({.capacity_bytes = 100, .when_full = WhenFull::reject}, total, go);
    store.send_after(1ms, Bulk<>{200});
    sleep_for(1s);
    EXPECT_TRUE(store.try_send(Bulk<>{60}) && store.try_send(Bulk<>{40}));
    EXPECT_TRUE(store.try_send(Bulk<>{1}).full());
    go.set();
    settle();
    EXPECT_EQ(total, 300);
  });
}

TEST(Bounds, TheStashHasALimitInBytes) {
  struct Hoarder {
    static bool should_stash(const Bulk<>& /*bulk*/) { return true; }
    static void handle(Bulk<> /*bulk*/) {}
  };
  const Reports reports;
  in_order([] {
    const auto hoarder = spawn_actor<Hoarder>();
    for (int i = 0; i < 320; ++i) hoarder.send(Bulk<>{mebibyte});
    settle();
    EXPECT_EQ(hoarder.stats().stashed, 320);
    hoarder.send(Bulk<>{mebibyte});
    EXPECT_THROW(std::rethrow_exception(hoarder.join().error), StashFull);
  });
}

}  // namespace
}  // namespace weft::test
