#include <memory>
#include <string>
#include <thread>

#include <weft/event.hpp>
#include <weft/mutex.hpp>
#include <weft/once.hpp>
#include <weft/semaphore.hpp>
#include <weft/shared_mutex.hpp>

#include "races.hpp"
#include "support/tasks.hpp"

namespace weft::test {
namespace {

TEST(Mutex, GoesToItsWaitersInOrderAndSkipsTheCancelled) {
  in_order([] {
    Mutex mutex;
    std::string order;
    std::vector<Task<>> tasks;
    mutex.lock();
    for (const char name : {'a', 'b', 'c'}) {
      tasks.push_back(started([&, name] {
        const std::lock_guard lock(mutex);
        order += name;
      }));
    }
    tasks[1].cancel();
    settle();
    mutex.unlock();
    const std::lock_guard lock(mutex);
    EXPECT_EQ(order, "ac");
  });
}

TEST(Mutex, MisuseIsAnError) {
  Mutex mutex;
  EXPECT_TRUE(heeds_cancellation([&] { mutex.lock(); }));
  EXPECT_TRUE(contains(thrown_by([&] { mutex.unlock(); }), "not locked"));
  SharedMutex shared;
  EXPECT_TRUE(contains(thrown_by([&] { shared.unlock_shared(); }), "no reader"));
  shared.lock_shared();
  EXPECT_TRUE(contains(thrown_by([&] { shared.unlock(); }), "no writer"));
  shared.unlock_shared();
  shared.lock();
  EXPECT_TRUE(contains(thrown_by([&] { shared.unlock_shared(); }), "no reader"));
}

void wait_for_oneself() {
  const auto deadlocks = [](ext::FunctionRef<void()> call) {
    return contains(thrown_by([&] { with_timeout(1s, call); }), "already holds");
  };
  Mutex outer;
  Mutex inner;
  const std::scoped_lock both(outer, inner);
  EXPECT_TRUE(deadlocks([&] { outer.lock(); }));
  EXPECT_TRUE(deadlocks([&] { inner.lock(); }));

  SharedMutex shared;
  {
    const std::lock_guard writing(shared);
    EXPECT_TRUE(deadlocks([&] { shared.lock(); }));
    EXPECT_TRUE(deadlocks([&] { shared.lock_shared(); }));
  }
  const std::shared_lock reading(shared);
  EXPECT_TRUE(deadlocks([&] { shared.lock(); }));

  Once once;
  once.call([&] { EXPECT_THROW(with_timeout(1s, [&] { once.call([] {}); }), std::logic_error); });
}

TEST(Mutex, WaitingForOneselfIsAnError) {
  wait_for_oneself();
  in_order([] { wait_for_oneself(); });
}

TEST(Mutex, ALockerThatHasEndedIsNotMistakenForItsSuccessor) {
  Mutex mutex;
  const auto lock_soon = [&] { with_timeout(1ms, [&] { mutex.lock(); }); };
  const auto time_out = [&] { EXPECT_THROW(lock_soon(), TimedOut); };
  std::jthread([&] { mutex.lock(); }).join();
  std::jthread(time_out).join();
  mutex.unlock();
  in_order([&] {
    spawn([&] { mutex.lock(); }).get();
    spawn(time_out).get();
  });
}

TEST(Mutex, AWaiterIsOvertakenOnceAtMostAndKeepsItsPlace) {
  in_order([] {
    Mutex mutex;
    std::string order;
    const auto waiter = [&](char name) {
      return started([&, name] {
        const std::lock_guard lock(mutex);
        order += name;
      });
    };
    mutex.lock();
    const auto first = waiter('a');
    const auto second = waiter('b');
    mutex.unlock();
    ASSERT_TRUE(mutex.try_lock());
    settle();
    mutex.unlock();
    EXPECT_FALSE(mutex.try_lock());
    second.get();
    EXPECT_EQ(order, "ab");
  });
}

template <class Lock>
void lock_two_at_once() {
  in_order([] {
    Lock a;
    Lock b;
    int served = 0;
    std::vector<Task<>> tasks;
    {
      const std::scoped_lock both(a, b);
      for (int i = 0; i < 4; ++i) {
        tasks.push_back(started([&, i] {
          const std::scoped_lock lock(i % 2 == 0 ? a : b, i % 2 == 0 ? b : a);
          yield();
          ++served;
        }));
      }
    }
    for (int turn = 0; turn < 100; ++turn) yield();
    EXPECT_EQ(served, 4);
  });
}

TEST(Mutex, ScopedLockOfSeveralMakesProgress) {
  lock_two_at_once<Mutex>();
  lock_two_at_once<SharedMutex>();
}

TEST(SharedMutex, ReadersAndWritersAreServedInOrderOfArrival) {
  in_order([] {
    SharedMutex mutex;
    const TimePoint start = now();
    std::vector<Task<long>> tasks;
    for (const bool writes : {false, false, true, false, false, true}) {
      tasks.push_back(started([&, writes] {
        writes ? mutex.lock() : mutex.lock_shared();
        const long turn = (now() - start) / 1s;
        sleep_for(1s);
        writes ? mutex.unlock() : mutex.unlock_shared();
        return turn;
      }));
    }
    EXPECT_FALSE(mutex.try_lock_shared()) << "a writer is waiting";
    std::vector<long> turns;
    turns.reserve(tasks.size());
    for (const auto& task : tasks) turns.push_back(task.get());
    EXPECT_EQ(turns, (std::vector<long>{0, 0, 1, 2, 2, 3}));
  });
}

TEST(SharedMutex, NoReaderWaitsForItselfWhoeverElseComesAndGoes) {
  for_seeds({.seeds = 50}, [] {
    SharedMutex mutex;
    Event all_in;
    int readers = 0;
    const auto read = [&] {
      dawdle();
      const std::shared_lock reading(mutex);
      if (++readers == 4) all_in.set();
      dawdle();
      EXPECT_PRED2(contains, thrown_by([&] { mutex.lock(); }), "already holds");
      all_in.wait();
      sleep_for(1s + testing::random(3) * 1ms);  // A writer is waiting by now.
      EXPECT_PRED2(contains, thrown_by([&] { mutex.lock_shared(); }), "already holds");
    };
    std::unique_lock writing(mutex);  // So that some readers are handed the lock.
    std::vector<Task<>> tasks(4);
    for (Task<>& task : tasks) task = spawn_on(some_loop(), read);
    dawdle();
    writing.unlock();
    all_in.wait();
    writing.lock();
    for (const Task<>& task : tasks) task.get();
  });
}

TEST(SharedMutex, AReaderForWhomAnotherHasUnlockedMayWait) {
  in_order([] {
    SharedMutex mutex;
    const auto reader = started([&] {
      const std::shared_lock reading(mutex);
      sleep_for(1s);
    });
    mutex.lock_shared();
    spawn([&] { mutex.unlock_shared(); }).get();
    const std::lock_guard writing(mutex);
    EXPECT_TRUE(reader.done());
  });
}

TEST(SharedMutex, AWriterThatGivesUpLetsTheReadersBehindItIn) {
  in_order([] {
    SharedMutex mutex;
    const std::shared_lock reading(mutex);
    const auto writer = started([&] { mutex.lock(); });
    const auto reader = started([&] { const std::shared_lock lock(mutex); });
    EXPECT_FALSE(reader.done());
    writer.cancel();
    settle();
    EXPECT_TRUE(reader.done());
  });
}

TEST(Semaphore, ALargeRequestIsNotOvertaken) {
  in_order([] {
    Semaphore semaphore(1);
    const auto large = started([&] { semaphore.acquire(3); });
    const auto small = started([&] { semaphore.acquire(); });
    EXPECT_FALSE(semaphore.try_acquire());
    semaphore.release(2);
    large.get();
    EXPECT_FALSE(small.done());
    semaphore.release(2);
    small.get();
    EXPECT_EQ(semaphore.available(), 1);
  });
}

TEST(Semaphore, APermitIsReleasedOnce) {
  Semaphore semaphore(3);
  {
    Permit two = semaphore.permit(2);
    EXPECT_FALSE(semaphore.try_permit(2));
    Permit one = semaphore.try_permit();
    EXPECT_TRUE(one);
    one = std::move(two);
    EXPECT_EQ(semaphore.available(), 1);
    one.release();
    EXPECT_FALSE(one);
  }
  EXPECT_EQ(semaphore.available(), 3);
}

TEST(Semaphore, BadCountsAreErrors) {
  EXPECT_TRUE(contains(thrown_by([] { Semaphore(-2).release(); }), "negative count: -2"));
  Semaphore semaphore(1);
  EXPECT_THROW(semaphore.acquire(-1), std::invalid_argument);
  EXPECT_THROW(semaphore.release(-1), std::invalid_argument);
  EXPECT_TRUE(contains(thrown_by([&] { semaphore.release(PTRDIFF_MAX); }), "overflow"));
  EXPECT_EQ(semaphore.available(), 1);
}

TEST_P(Race, AMutexHasOneHolderAndIsNeverLost) {
  play([] {
    Mutex mutex;
    int count = 0;
    together(5, [&](int) {
      for (int round = 0; round < rounds(6); ++round) {
        if (draw(4) != 0 || !mutex.try_lock()) persist([&] { mutex.lock(); });
        const int seen = count;
        dawdle();
        count = seen + 1;
        mutex.unlock();
      }
    });
    EXPECT_EQ(count, 5 * rounds(6));
    EXPECT_TRUE(mutex.try_lock());
  });
}

TEST_P(Race, AWriterIsAlone) {
  play([] {
    SharedMutex mutex;
    Gauge inside;
    int version = 0;
    together(5, [&](int) {
      for (int round = 0; round < rounds(6); ++round) {
        const bool writes = draw(3) == 0;
        if (!attempt([&] { writes ? mutex.lock() : mutex.lock_shared(); })) continue;
        const int weight = writes ? 100 : 1;
        EXPECT_LE(inside.enter(weight), 100);
        const int seen = writes ? ++version : version;
        dawdle();
        EXPECT_EQ(version, seen);
        inside.leave(weight);
        writes ? mutex.unlock() : mutex.unlock_shared();
      }
    });
    EXPECT_TRUE(mutex.try_lock());
  });
}

TEST_P(Race, ASemaphoreKeepsItsCount) {
  play([] {
    Semaphore semaphore(3);
    Gauge taken;
    together(5, [&](int) {
      for (int round = 0; round < rounds(6); ++round) {
        const int count = 1 + draw(3);
        Permit permit;
        if (!attempt([&] { permit = semaphore.permit(count); })) continue;
        EXPECT_LE(taken.enter(count), 3);
        dawdle();
        taken.leave(count);
      }
    });
    EXPECT_EQ(semaphore.available(), 3);
  });
}

TEST_P(Race, TheLastHolderMayDestroyAMutexAtOnce) {
  struct Shared {
    Mutex mutex;
    int users = 3;
  };
  play([] {
    for (int round = 0; round < rounds(4); ++round) {
      std::atomic<int> destroyed = 0;
      together(3, [&, shared = new Shared](int) {
        persist([&] { shared->mutex.lock(); });
        dawdle();
        const bool last = --shared->users == 0;
        shared->mutex.unlock();
        if (!last) return;
        delete shared;
        ++destroyed;
      });
      ASSERT_EQ(destroyed, 1);
    }
  });
}

}  // namespace
}  // namespace weft::test
