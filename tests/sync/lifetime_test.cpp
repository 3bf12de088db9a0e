// A call yields at its checkpoint or parks, and meanwhile what it was called on is replaced or destroyed.
#include <functional>
#include <memory>
#include <stdexcept>

#include <weft/sync.hpp>

#include "races.hpp"

namespace weft::test {
namespace {

/// Spawns `function` with no budget left, and lets it run until it yields or waits.
template <class F>
auto started_exhausted(F function) {
  return started([function] {
    detail::local.budget = 0;
    return function();
  });
}

TEST(Lifetime, ACallStaysWithItsChannelWhenTheHandleIsReassigned) {
  in_order([] {
    Channel<int> channel(1);
    const auto replace_under = [&](auto call) {
      auto task = started_exhausted(call);
      channel.try_send(7);
      channel.close();
      channel = Channel<int>(1);
      return task.get();
    };
    EXPECT_EQ(replace_under([&] { return channel.receive(); }), 7);
    EXPECT_EQ(replace_under([&] { return select(on_receive(channel, std::identity())); }), 7);
    EXPECT_FALSE(replace_under([&] { return channel.send(8); }));
  });
}

TEST(Lifetime, ACallThatHasYieldedLearnsThatTheLastHandleHasGone) {
  in_order([] {
    auto channel = std::make_unique<Channel<int>>();
    auto receiver = started_exhausted([&] { channel->receive(); });
    channel.reset();
    EXPECT_TRUE(contains(thrown_by([&] { receiver.get(); }), "destroyed during a wait"));
  });
}

TEST(Lifetime, ALoopOverAChannelDrainsTheOneThatItBeganWith) {
  in_order([] {
    auto channel = std::make_unique<Channel<int>>(4);
    auto total = started([&] {
      int sum = 0;
      for (const int item : *channel) sum += item;
      return sum;
    });
    for (const int item : {1, 2, 3}) channel->try_send(item);
    channel->close();
    channel.reset();
    EXPECT_EQ(total.get(), 6);
  });
}

TEST(Lifetime, AWaitWithNoBudgetLeftIsPresentForAPulse) {
  in_order([] {
    Event event;
    auto waiter = started_exhausted([&] { return event.wait_for(1s); });
    event.set();
    event.reset();
    EXPECT_TRUE(waiter.get());

    Mutex mutex;
    ConditionVariable changed;
    auto listener = started([&] {
      std::unique_lock lock(mutex);
      detail::local.budget = 0;
      return changed.wait_for(lock, 1s);
    });
    changed.notify_all();
    EXPECT_TRUE(listener.get());
  });
}

TEST(Lifetime, AWaitWithNoBudgetLeftIsServedBeforeItsPrimitiveGoes) {
  in_order([] {
    auto semaphore = std::make_unique<Semaphore>(0);
    auto acquirer = started_exhausted([&] { semaphore->acquire(); });
    semaphore->release();
    EXPECT_EQ(semaphore->available(), 0);
    semaphore.reset();
    acquirer.get();

    auto once = std::make_unique<Once>();
    Task<> second;
    once->call([&] { second = started_exhausted([&] { once->call([] { FAIL(); }); }); });
    once.reset();
    second.get();
  });
}

TEST(Lifetime, AWaiterThatIsWakingUpLearnsThatItsMutexHasGone) {
  in_order([] {
    auto mutex = std::make_unique<Mutex>();
    mutex->lock();
    auto waiter = started([&] { mutex->lock(); });
    mutex->unlock();
    mutex.reset();
    EXPECT_TRUE(contains(thrown_by([&] { waiter.get(); }), "destroyed during a wait"));
  });
}

TEST(Lifetime, ALoopLocalValueMayHoldTheLastHandle) {
  const auto witness = std::make_shared<int>();
  in_order([&] {
    const LoopLocal<std::function<void()>> callback;
    *callback = [callback, witness] {};
  });
  EXPECT_EQ(witness.use_count(), 1);
}

}  // namespace
}  // namespace weft::test
