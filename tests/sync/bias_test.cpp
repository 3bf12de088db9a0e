// A primitive that one thread has had to itself for long takes a faster path, until another thread comes.
#include <thread>

#include <weft/channel.hpp>
#include <weft/mutex.hpp>
#include <weft/semaphore.hpp>

#include <weft/runtime.hpp>

#include "races.hpp"

namespace weft::test {
namespace {

/// After this many uses in a row, a lock is biased to a loop that is alone.
constexpr int probation = 4096;

/// Calls `use` on a loop until the lock is biased to it, and then on a second thread too. Returns how often.
int barge_in(ext::FunctionRef<void()> use) {
  std::atomic<int> uses = 0;
  std::atomic<bool> barged = false;
  const std::jthread second([&] {
    while (uses.load(std::memory_order_relaxed) <= probation) std::this_thread::sleep_for(10us);
    for (int i = 0; i < 20; ++i) use();
    barged = true;
  });
  run({.loops = 1}, [&] {
    for (int i = 1; !barged; ++i) {
      use();
      uses.store(i, std::memory_order_relaxed);
    }
  });
  return uses + 20;
}

TEST(Bias, ASecondThreadMayComeAtAnyMoment) {
  for (int round = 0; round < (sanitized ? 20 : 100); ++round) {
    Semaphore counter(0);
    const int releases = barge_in([&] { counter.release(); });
    ASSERT_EQ(counter.available(), releases);

    const Channel<int> channel(2);
    barge_in([&] { ASSERT_TRUE(channel.try_send(round) && channel.try_receive() == round); });
    ASSERT_EQ(channel.size(), 0);
  }
}

TEST(Bias, ASecondThreadWaitsForALoopThatIsInside) {
  run({.loops = 1}, [] {
    ext::BiasedLock lock;
    for (int i = 0; i <= probation; ++i) const detail::Guard guard(lock);
    bool left = false;
    detail::Guard held(lock);
    const std::jthread second([&] {
      const detail::Guard guard(lock);
      EXPECT_TRUE(left);
    });
    std::this_thread::sleep_for(20ms);
    left = true;
    held.unlock();
  });
}

TEST(Bias, AnItemsMoveMayUseAPrimitiveThatAnotherThreadIsTakingOver) {
  /// Its move runs under the channel's lock.
  struct Tallied {
    explicit Tallied(ext::FunctionRef<void()> hook) : on_move(hook) {}
    Tallied(Tallied&& other) noexcept : on_move(other.on_move) { on_move(); }
    ext::FunctionRef<void()> on_move;
  };
  run({.loops = 1}, [] {
    Semaphore moves(0);
    const Channel<Tallied> channel(1);
    const auto count = [&] { moves.release(); };
    for (int i = 0; i <= probation; ++i)
      ASSERT_TRUE(channel.try_send(Tallied(count)) && channel.try_receive());
    const std::ptrdiff_t before = moves.available();

    std::jthread second;
    const auto count_with_company = [&] {
      second = std::jthread(count);
      std::this_thread::sleep_for(20ms);
      count();
    };
    ASSERT_TRUE(channel.try_send(Tallied(count_with_company)));
    second.join();
    EXPECT_EQ(moves.available(), before + 2);
  });
}

TEST(Bias, EndingAnotherBiasLetsNobodyIntoALockThatIsHeld) {
  run({.loops = 1}, [] {
    ext::BiasedLock held;
    ext::BiasedLock other;
    for (int i = 0; i <= probation; ++i) {
      for (ext::BiasedLock* lock : {&held, &other}) const detail::Guard guard(*lock);
    }
    bool left = false;
    detail::Guard guard(held);
    std::jthread([&] { const detail::Guard passing(other); }).join();
    const std::jthread second([&] {
      const detail::Guard entering(held);
      EXPECT_TRUE(left);
    });
    std::this_thread::sleep_for(20ms);
    left = true;
    guard.unlock();
  });
}

TEST(Bias, AMutexOutlivesTheThreadThatHadItToItself) {
  Mutex mutex;
  int count = 0;
  for (int thread = 0; thread < 3; ++thread) {
    const std::jthread user([&] {
      run({.loops = 1}, [&] {
        for (int i = 0; i < probation; ++i) {
          const std::lock_guard lock(mutex);
          ++count;
        }
      });
    });
  }
  const std::lock_guard lock(mutex);
  EXPECT_EQ(count, 3 * probation);
}

}  // namespace
}  // namespace weft::test
