// What runs next, and for how long.
#include <algorithm>
#include <thread>

#include <weft/channel.hpp>
#include <weft/runtime.hpp>
#include <weft/scope.hpp>

#include "actors.hpp"

namespace weft::test {
namespace {

/// Pairs of actors that message each other until this is destroyed.
class Chatter {
 public:
  Chatter(int pairs, const Do& each_message) {
    for (int i = 0; i < 2 * pairs; ++i) players_.push_back(spawn_actor<Player>(each_message));
    for (std::size_t i = 0; i < players_.size(); ++i) players_[i].send(players_[i ^ 1]);
    for (std::size_t i = 0; i < players_.size(); i += 2) players_[i].send(0);
  }
  ~Chatter() {
    for (const auto& player : players_) player.stop();
    for (const auto& player : players_) player.join();
  }

 private:
  struct Player {
    Do each_message;
    ActorRef<Player> peer{};

    void handle(ActorRef<Player> other) { peer = std::move(other); }
    void handle(int ball) const {
      each_message();
      static_cast<void>(peer.try_send(ball));
    }
  };

  std::vector<ActorRef<Player>> players_;
};

// Each takes at least 2 us, so the counts of messages in these tests are limits on time that no load on the
// machine can break.
constexpr std::chrono::microseconds handler_time(2);

TEST(Fairness, ManyWokenActorsAllRunInOnePassOfTheQueue) {
  run({.loops = 1}, [] {
    constexpr int subscribers = 2000;
    struct Subscriber {
      Do heard;
      void handle(int /*news*/) const { heard(); }
    };
    int left = subscribers;
    int chatted = 0;
    Event all_heard;
    const Topic<int> topic;
    for (int i = 0; i < subscribers; ++i) {
      topic.subscribe(spawn_actor<Subscriber>([&] {
        if (--left == 0) all_heard.set();
      }));
    }
    const Chatter chatter(4, [&] {
      ++chatted;
      compute_for(handler_time);
    });
    sleep_for(5ms);
    chatted = 0;
    topic.publish(1);
    all_heard.wait();
    EXPECT_LT(chatted * handler_time, 20ms);
  });
}

TEST(Fairness, AChainOfNewActorsStarvesNoOlderOne) {
  struct Link {
    const int* old_ones_left;
    int* length;
    void on_start() const {
      if (*old_ones_left > 0) spawn_actor<Link>(old_ones_left, &++*length);
    }
  };
  int left = 1000;
  int length = 0;
  in_order([&] {
    for (int i = 0; i < 1000; ++i) doer().send(Do([&] { --left; }));
    spawn_actor<Link>(&left, &length);
  });
  EXPECT_EQ(left, 0);
  EXPECT_LT(length, 50'000);  // A few simulated slices.
}

TEST(Fairness, ADueTimerWaitsForTensOfMicrosecondsOfOtherWork) {
  run({.loops = 1}, [] {
    TimePoint due = never;
    int overtook = 0;
    const Chatter chatter(200, [&] {
      if (now() > due) ++overtook;
      compute_for(handler_time);
    });
    const auto quiet = doer();
    Numbers delays;
    for (int i = 0; i < 101; ++i) {
      overtook = 0;
      sleep_until(due = now() + 500us + i * 7us);
      quiet.ask(1);
      delays.push_back(overtook);
    }
    due = never;
    std::ranges::sort(delays);
    EXPECT_LT(delays[delays.size() * 3 / 4] * handler_time, 150us);
  });
}

TEST(Fairness, TasksThatKeepArrivingStarveNoActor) {
  run({.loops = 1}, [] {
    bool done = false;
    scope([&](Scope& tasks) {
      for (int i = 0; i < 20; ++i) {
        tasks.spawn([&] {
          while (!done) {
            sleep_for(50us);
            compute_for(100us);
          }
        });
      }
      sleep_for(5ms);
      int left = 50;
      for (int i = 0; i < 50; ++i) doer().send(Do([&] { done = --left == 0; }));
      with_timeout(60s, [&] {
        while (!done) sleep_for(1ms);
      });
    });
  });
}

TEST(Fairness, ActorsThatATimerKeepsWakingStarveNoTask) {
  run({.loops = 1}, [] {
    int beats = 0;
    const auto slow = doer();
    const Timer timer = slow.send_every(1ms, Do([&] {
                                          compute_for(1500us);
                                          ++beats;
                                        }));
    while (beats < 3) sleep_for(1ms);
    for (int i = 0; i < 10; ++i) {
      const int before = beats;
      yield();
      EXPECT_LE(beats - before, 3);
    }
    slow.kill();
    slow.join();
  });
}

TEST(Fairness, SendWaitsOnlyForRoom) {
  struct Sink {
    static void handle(long /*number*/) {}
  };
  run({.loops = 2}, [] {
    const auto sink = spawn_actor<Sink>({.when_full = WhenFull::reject});
    const auto send = [&] { return thrown_by([&] { sink.send(1L); }); };
    std::vector<Task<>> floods;
    floods.reserve(2);
    for (std::size_t loop = 0; loop < 2; ++loop) {
      floods.push_back(spawn_on(loop, [&] {
        while (!this_task::cancelled()) send();
      }));
    }
    for (int i = 0; i < 200; ++i) {
      sleep_for(200us);
      const CancelScope limit(CancelScope::Kind::plain, now() + 1us);
      const std::string outcome = send();
      ASSERT_TRUE(outcome == "nothing thrown" || contains(outcome, "is full")) << outcome;
    }
  });
}

TEST(Fairness, ASendThatHappenedBeforeAnotherIsHandledFirst) {
  const auto relay = [](int rounds) {
    Numbers seen;
    const auto sink = doer({.capacity = 4}, &seen);
    const std::array<Channel<int>, 2> batons{Channel<int>(1), Channel<int>(1)};
    scope([&](Scope& tasks) {
      for (std::size_t side = 0; side < 2; ++side) {
        tasks.spawn_on(side, [&, side] {
          for (int round = 0; round < rounds; ++round) {
            const int number = *batons[side].receive();
            number % 3 == 0 ? void(sink.ask(number)) : sink.send(number);
            static_cast<void>(batons[1 - side].send(number + 1));
          }
        });
      }
      static_cast<void>(batons[0].send(0));
    });
    sink.ask(2 * rounds);
    EXPECT_EQ(seen, up_to(2 * rounds + 1));
  };
  for_seeds({.seeds = 30}, [&] { relay(20); });
  run({.loops = 2}, [&] { relay(sanitized ? 300 : 3000); });
}

TEST(Stealing, AStuckLoopIsRobbedThoughItHasTurnedThievesAwayOrTheyAreBusy) {
  run({.loops = 2}, [] {
    const Chatter chatter(100, [] {});
    for (int round = 0; round < 5; ++round) {
      sleep_for(10ms);
      std::atomic<bool> ran{false};
      doer().send(Do([&] { ran = true; }));
      while (!ran) std::this_thread::yield();
    }
  });
}

TEST(Stealing, WorkFromAPlainThreadLeavesAStuckLoop) {
  run({.loops = 2}, [] {
    for (int round = 0; round < 10; ++round) {
      const auto actor = doer();
      std::atomic<bool> ran{false};
      const std::jthread sender([&] { actor.send(Do([&] { ran = true; })); });
      while (!ran) std::this_thread::yield();
    }
  });
}

TEST(Stealing, ActorsThatAlwaysWaitSpreadOverTheLoops) {
  run({.loops = 2}, [] {
    std::atomic<bool> moved{false};
    std::atomic<bool> started{false};
    const auto blocker = spawn_on(1, [&] {
      while (!started) std::this_thread::yield();
    });
    std::vector<ActorRef<Doer>> actors(8);
    std::vector<Do> steps(actors.size());
    for (std::size_t i = 0; i < actors.size(); ++i) {
      steps[i] = [&, i] {
        compute_for(100us);
        yield();
        if (this_loop::index() == 1) moved = true;
        if (!moved) actors[i].send(steps[i]);
      };
      (actors[i] = doer()).send(steps[i]);
    }
    sleep_for(3ms);
    started = true;
    with_timeout(60s, [&] {
      while (!moved) sleep_for(1ms);
    });
    for (const auto& actor : actors) actor.stop();
    for (const auto& actor : actors) actor.join();
  });
}

}  // namespace
}  // namespace weft::test
