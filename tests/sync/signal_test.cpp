#include <memory>
#include <string>

#include <weft/condition_variable.hpp>
#include <weft/event.hpp>
#include <weft/once.hpp>

#include "races.hpp"

namespace weft::test {
namespace {

TEST(Event, EndsPresentWaitsEvenIfItIsResetAtOnce) {
  in_order([] {
    Event event;
    const auto first = started([&] { event.wait(); });
    const auto second = started([&] { return event.wait_for(1h); });
    event.set();
    EXPECT_TRUE(event.is_set());
    event.reset();
    first.get();
    EXPECT_TRUE(second.get());
    EXPECT_FALSE(event.wait_for(1s));
    event.set();
    EXPECT_TRUE(event.wait_for(0s));
    EXPECT_TRUE(heeds_cancellation([&] { event.wait(); }));
  });
}

TEST(Event, MayBeDestroyedUnderAWaiterThatWasCancelledAndThenServed) {
  in_order([] {
    auto event = std::make_unique<Event>();
    const auto waiter = started([&] { return event->wait_for(1h); });
    waiter.cancel();
    event->set();
    event.reset();
    EXPECT_TRUE(waiter.get());
  });
}

TEST(ConditionVariable, NotifiesInOrderAndOnlyThosePresent) {
  in_order([] {
    Mutex mutex;
    ConditionVariable changed;
    std::string order;
    std::vector<Task<>> tasks;
    changed.notify_all();
    for (const char name : {'a', 'b', 'c'}) {
      tasks.push_back(started([&, name] {
        std::unique_lock lock(mutex);
        changed.wait(lock);
        order += name;
      }));
    }
    changed.notify_one();
    settle();
    EXPECT_EQ(order, "a");
    changed.notify_all();
    settle();
    EXPECT_EQ(order, "abc");
  });
}

TEST(ConditionVariable, ACancelledWaiterTakesTheLockBeforeItThrows) {
  in_order([] {
    Mutex mutex;
    ConditionVariable changed;
    const auto waiter = started([&] {
      std::unique_lock lock(mutex);
      EXPECT_THROW(changed.wait(lock), Cancelled);
      return lock.owns_lock();
    });
    mutex.lock();
    waiter.cancel();
    settle();
    EXPECT_FALSE(waiter.done());
    mutex.unlock();
    EXPECT_TRUE(waiter.get());
  });
}

TEST(ConditionVariable, AtTheDeadlineThePredicateDecides) {
  in_order([] {
    Mutex mutex;
    ConditionVariable changed;
    std::unique_lock lock(mutex);
    EXPECT_FALSE(changed.wait_for(lock, 1s));
    EXPECT_FALSE(changed.wait_for(lock, 1s, [] { return false; }));
    EXPECT_TRUE(changed.wait_for(lock, 1s, [end = now() + 1s] { return now() >= end; }));
    lock.unlock();
    EXPECT_TRUE(contains(thrown_by([&] { changed.wait(lock); }), "without holding the lock"));
  });
}

TEST(Once, AfterAFailureOrACancellationTheNextInLineTries) {
  in_order([] {
    Once once;
    std::string ran;
    const auto caller = [&](char name) {
      return started([&, name] {
        once.call([&] {
          ran += name;
          sleep_for(1s);
          if (name == 'a') throw std::runtime_error("failed");
        });
      });
    };
    const auto a = caller('a');
    const auto b = caller('b');
    const auto c = caller('c');
    const auto d = caller('d');
    EXPECT_THROW(a.get(), std::runtime_error);
    settle();
    b.cancel();
    EXPECT_FALSE(once.done());
    d.get();
    EXPECT_TRUE(once.done());
    caller('e').get();
    EXPECT_EQ(ran, "abc");
  });
}

TEST(Once, RecursionIsAnErrorNotAHang) {
  const auto recurse = [] {
    Once once;
    EXPECT_TRUE(contains(thrown_by([&] { once.call([&] { once.call([] {}); }); }), "that Once again"));
    EXPECT_FALSE(once.done());
  };
  recurse();
  in_order(recurse);
}

TEST_P(Race, AnEventReachesEveryWaiterAndPublishesWrites) {
  play([] {
    for (int round = 0; round < rounds(4); ++round) {
      Event event;
      bool written = false;
      together(4, [&](int i) {
        dawdle();
        if (i == 0) {
          written = true;
          event.set();
        } else {
          persist([&] { event.wait(); });
          EXPECT_TRUE(written);
        }
      });
    }
  });
}

TEST_P(Race, ANotificationIsNeverSwallowed) {
  play([] {
    for (int round = 0; round < rounds(4); ++round) {
      Mutex mutex;
      ConditionVariable changed;
      int tokens = 0;
      const auto take = [&] {
        std::unique_lock lock(mutex);
        try {
          changed.wait(lock, [&] { return tokens > 0; });
        } catch (const Cancelled&) {
          EXPECT_TRUE(lock.owns_lock());
          throw;
        }
        --tokens;
      };
      const auto give = [&] {
        const std::lock_guard lock(mutex);
        ++tokens;
        changed.notify_one();
        if (draw(2) == 0)
          shield([] { sleep_for(100us); });  // Time to be cancelled in, for whoever it reached.
      };
      // Two takers stay to the end. The others try once, and put back what they get, so a notification that
      // vanishes with one of them leaves a patient taker parked beside a token.
      together(7, [&](int i) {
        dawdle();
        if (i < 4) {
          sleep_for(50us * draw(3));
          i < 2 ? take() : give();
        } else if (hurry(take)) {
          give();
        }
      });
      ASSERT_EQ(tokens, 0);
    }
  });
}

TEST_P(Race, AConditionVariableMayGoOnceAllAreNotified) {
  play([] {
    for (int round = 0; round < rounds(4); ++round) {
      Mutex mutex;
      auto changed = std::make_unique<ConditionVariable>();
      together(4, [&](int i) {
        dawdle();
        if (i > 0) {
          attempt([&] {
            std::unique_lock lock(mutex);
            if (changed == nullptr) return;
            changed->wait(lock);
            EXPECT_EQ(changed, nullptr);
          });
        } else {
          const std::lock_guard lock(mutex);
          changed->notify_all();
          changed.reset();
        }
      });
    }
  });
}

TEST_P(Race, OnceSucceedsOnceAndNeverOverlaps) {
  struct Failure {};
  play([] {
    for (int round = 0; round < rounds(4); ++round) {
      Once once;
      Gauge running;
      int successes = 0;
      const auto initialize = [&] {
        EXPECT_EQ(running.enter(), 1);
        dawdle();
        running.leave();
        checkpoint();
        if (draw(2) == 0) throw Failure();
        ++successes;
      };
      together(4, [&](int) {
        for (bool returned = false; !returned;) {
          persist([&] {
            try {
              once.call(initialize);
              returned = true;
            } catch (const Failure&) {
              returned = false;
            }
          });
        }
        EXPECT_EQ(successes, 1);
      });
    }
  });
}

}  // namespace
}  // namespace weft::test
