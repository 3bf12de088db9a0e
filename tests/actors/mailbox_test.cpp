#include <weft/runtime.hpp>

#include "actors.hpp"

namespace weft::test {
namespace {

TEST(Mailbox, HoldsItsCapacityAndThenMakesTheSenderWait) {
  in_order([] {
    Event go;
    Numbers seen;
    const auto actor = doer({}, &seen);
    hold(actor, go);
    int sent = 0;
    const auto sender = spawn([&] {
      for (; sent < 3000; ++sent) actor.send(sent);
    });
    settle();
    EXPECT_EQ(sent, 1024);
    EXPECT_EQ(actor.stats().queued, 1024);
    EXPECT_EQ(actor.stats().waiting, 1);
    go.set();
    sender.get();
    actor.ask(3000);
    EXPECT_EQ(seen, up_to(3001));
  });
}

TEST(Mailbox, WakesWaitingSendersInOrderAndInProportionToRoom) {
  in_order([] {
    constexpr int senders = sanitized ? 500 : 5000;
    Event go;
    Numbers seen;
    int returned = 0;
    const auto actor = doer({.capacity = 10}, &seen);
    hold(actor, go);
    std::vector<Task<>> tasks;
    tasks.reserve(senders);
    for (int i = 0; i < senders; ++i) {
      tasks.push_back(spawn([&, i] {
        actor.send(Do([&, i] {
          seen.push_back(i);
          sleep_for(1ms);
          EXPECT_LE(returned, i + 11);
        }));
        ++returned;
      }));
    }
    settle();
    go.set();
    actor.ask(senders);
    EXPECT_EQ(seen, up_to(senders + 1));
  });
}

TEST(Mailbox, ACancelledSendHasEitherHappenedOrNot) {
  for_seeds({.seeds = 300}, [] {
    Numbers seen;
    Numbers sent;
    const auto actor = doer({.capacity = 1}, &seen);
    actor.send(Do(dawdle));
    {
      const auto sender = spawn_on(some_loop(), [&] {
        for (int i = 0; i < 20; ++i) {
          actor.send(i);
          sent.push_back(i);
        }
      });
      dawdle();
    }
    actor.ask(Do([] {}));
    EXPECT_EQ(seen, sent);
    EXPECT_EQ(actor.stats().waiting, 0);
  });
}

struct Policy {
  WhenFull when_full;
  Numbers handled;
  Numbers dropped;
};

TEST(Mailbox, FollowsItsPolicyAndCounts) {
  for (const Policy& policy :
       {Policy{WhenFull::reject, {0, 1}, {}}, Policy{WhenFull::drop_newest, {0, 1}, {2, 3, 4}},
        Policy{WhenFull::drop_oldest, {3, 4}, {0, 1, 2}}}) {
    in_order([&] {
      Event go;
      Numbers seen;
      Numbers dropped;
      std::uint64_t rejected = 0;
      set_dead_letter_handler([&](const DeadLetter& letter) { dropped.push_back(*letter.as<int>()); });
      const auto actor = doer({.capacity = 2, .when_full = policy.when_full}, &seen);
      hold(actor, go);
      for (int i = 0; i < 5; ++i) rejected += contains(thrown_by([&] { actor.send(i); }), "is full") ? 1 : 0;
      go.set();
      settle();
      set_dead_letter_handler({});
      EXPECT_EQ(seen, policy.handled);
      EXPECT_EQ(dropped, policy.dropped);
      EXPECT_EQ(actor.stats().dropped, dropped.size());
      EXPECT_EQ(actor.stats().rejected, rejected);
      EXPECT_EQ(seen.size() + dropped.size() + rejected, 5);
    });
  }
}

TEST(Mailbox, ADroppedAskEndsAndASignalIsNeverDropped) {
  in_order([] {
    Event go;
    Numbers seen;
    const auto actor = doer({.capacity = 1, .when_full = WhenFull::drop_oldest}, &seen);
    hold(actor, go);
    actor.send_after(1ms, 7);
    sleep_for(2ms);
    const auto asker = spawn([&] { actor.ask(1); });
    settle();
    EXPECT_TRUE(actor.try_send(2));
    EXPECT_THROW(asker.get(), MailboxFull);
    go.set();
    settle();
    EXPECT_EQ(seen, (Numbers{7, 2}));
  });
}

TEST(Mailbox, SignalsKeepTheirPlacesWhenTheMessagesAroundThemAreDropped) {
  for (const bool stops : {false, true}) {
    in_order([&] {
      Event go;
      Numbers seen;
      const auto actor = doer({.capacity = 2, .when_full = WhenFull::drop_oldest}, &seen);
      hold(actor, go);
      for (int i = 0; i < 4; ++i) {
        actor.send_after(1ms, 100 + i);
        sleep_for(2ms);
        actor.send(i);
      }
      if (stops) actor.stop();
      go.set();
      settle();
      EXPECT_EQ(seen, (Numbers{100, 101, 102, 2, 103, 3}));
    });
  }
}

struct Reader {
  Event* go;
  Numbers* sizes;
  void on_start() const { go->wait(); }
  void handle(const std::string& text) const { sizes->push_back(static_cast<int>(text.size())); }
};

TEST(Mailbox, HasACapacityInBytesThatALoneMessageMayPass) {
  in_order([] {
    Event go;
    Numbers sizes;
    const auto actor = spawn_actor<Reader>({.capacity_bytes = 100}, &go, &sizes);
    EXPECT_TRUE(actor.try_send(std::string(60, 'x')));
    EXPECT_TRUE(actor.try_send(std::string(41, 'x')).full());
    auto large = spawn([&] { actor.send(std::string(70, 'x')); });
    const auto small = spawn([&] { actor.send(std::string(40, 'x')); });
    settle();
    EXPECT_FALSE(small.done());
    large = {};
    small.get();
    go.set();
    actor.ask(std::string(5000, 'x'));
    EXPECT_EQ(sizes, (Numbers{60, 40, 5000}));
  });
}

TEST(Mailbox, WithManualDemandHasOnlyTheRoomThatIsRequested) {
  struct Sipper {
    Numbers* seen;
    void on_start() {
      set_timeout(10ms, [] { this_actor::request(2); });
      set_timeout(20ms, [] { this_actor::request(SIZE_MAX); });
    }
    void handle(int number) const { seen->push_back(number); }
  };
  for_seeds({.seeds = 20}, [] {
    Numbers seen;
    const auto actor = spawn_actor<Sipper>({.manual_demand = true}, &seen);
    EXPECT_TRUE(actor.try_send(0).full());
    const auto sender = spawn([&] {
      for (int i = 0; i < 5; ++i) actor.send(i);
    });
    sleep_for(15ms);
    EXPECT_EQ(seen, up_to(2));
    sleep_for(15ms);
    EXPECT_EQ(seen, up_to(5));
    EXPECT_TRUE(contains(thrown_by([] { doer().ask(Do([] { this_actor::request(1); })); }), "manual_demand"));
  });
}

struct Alert {
  static constexpr bool urgent = true;
  int number;
};

struct Responder : Doer {
  using Doer::handle;
  void handle(Alert alert) const { seen->push_back(alert.number); }
};

TEST(Mailbox, HasABoundedLaneForUrgentMessages) {
  in_order([] {
    Event go;
    Numbers seen;
    const auto actor = spawn_actor<Responder>({.capacity = 2}, Doer{&seen});
    actor.send(Do([&] { go.wait(); }));
    actor.send(1);
    actor.send(2);
    actor.send(Alert{10});
    actor.send(Alert{11});
    EXPECT_TRUE(actor.try_send(Alert{0}).full());
    go.set();
    actor.send(Alert{12});
    actor.ask(3);
    EXPECT_EQ(seen, (Numbers{10, 11, 12, 1, 2, 3}));
  });
}

/// Passes each number on, and notes how many of its kind are parked in doing so.
struct Relay {
  ActorRef<Doer> next;
  int* parked;
  void handle(int number) const {
    ++*parked;
    const auto leave = defer([this] { --*parked; });
    next.send(number);
  }
};

TEST(Mailbox, AMultitudeOfWaitingActorsHoldsFewStacksAndStaysInOrder) {
  in_order([] {
    constexpr int relays = sanitized ? 1500 : 50'000;
    Event go;
    Numbers seen;
    int parked = 0;
    const auto sink = doer({.capacity = 1}, &seen);
    hold(sink, go);
    for (int i = 0; i < relays; ++i) {
      const auto relay = spawn_actor<Relay>(sink, &parked);
      for (int turn = 0; turn < 3; ++turn) relay.send(3 * i + turn);
    }
    sleep_for(1min);
    EXPECT_EQ(parked, 1024);
    EXPECT_EQ(sink.stats().waiting, relays);
    go.set();
    sleep_for(1min);
    ASSERT_EQ(seen.size(), 3 * relays);
    Numbers turns(relays);
    for (const int number : seen) ASSERT_EQ(number % 3, turns[number / 3]++);
  });
}

TEST(Mailbox, WhatAStacklessSenderHasSentIsNeverLost) {
  for_seeds({.seeds = sanitized ? 2 : 8, .loops = 1}, [] {
    const std::uint64_t dead_before = dead_letter_count();
    Event go;
    Numbers seen;
    std::size_t accepted = 0;
    const auto sink = doer({.capacity = 1}, &seen);
    std::vector<ActorRef<Doer>> senders(1100);
    // The sink asks an actor whose send is deferred, which closes a cycle through a wait that has no stack.
    sink.send(Do([&] {
      go.wait();
      senders[0].ask(0);
    }));
    settle();
    for (auto sender = senders.rbegin(); sender != senders.rend(); ++sender) {
      *sender = doer();
      sender->send(Do([&] { accepted += thrown_by([&] { sink.send(1); }) == "nothing thrown" ? 1 : 0; }));
      if (senders.rend() - sender == 20) settle();
    }
    settle();
    senders[1].kill();
    senders[1].join();
    const std::uint64_t ending = testing::seed() % 3;
    if (ending != 0) ending == 1 ? sink.stop() : sink.kill();
    go.set();
    settle();
    EXPECT_GT(accepted, 70);
    EXPECT_EQ(seen.size() + dead_letter_count() - dead_before, accepted);
    // One for the deferred send of the actor that was killed, and one for the cycle.
    EXPECT_EQ(sink.stats().overdrafts, ending == 0 ? 2 : 1);
  });
}

}  // namespace
}  // namespace weft::test
