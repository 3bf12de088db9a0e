#include <weft/ext/notify.hpp>

#include <gtest/gtest.h>

#include <mutex>
#include <stdexcept>
#include <thread>
#include <vector>

#include <weft/core.hpp>
#include <weft/ext/post.hpp>

namespace weft {
namespace {

using namespace std::chrono_literals;

TEST(Notify, WakesInOrderAndForgetsWaitersThatGaveUp) {
  static_assert(sizeof(ext::Notify) == sizeof(void*));
  run({.loops = 1}, [] {
    ext::Notify notify;
    std::vector<int> woken;
    std::vector<Task<>> tasks;
    tasks.reserve(6);
    for (int i = 0; i < 6; ++i) {
      tasks.push_back(spawn([&, i] {
        notify.wait({});
        woken.push_back(i);
      }));
    }
    EXPECT_FALSE(notify.wait({}, now() + 1ms));
    tasks[0] = {};
    tasks[3] = {};
    tasks[5] = {};
    notify.notify_one();
    tasks[1].get();
    EXPECT_EQ(woken, std::vector{1});
    notify.notify_all();
    EXPECT_FALSE(notify.has_waiters());
    tasks[4].get();
    EXPECT_EQ(woken, (std::vector{1, 2, 4}));
  });
}

TEST(Notify, UnderALockLosesNoNotificationToATimeout) {
  std::mutex mutex;
  ext::Notify notify;
  int count = 0;
  const auto take_every_other = [&](int first) {
    for (int mine = first; mine < 400; mine += 2) {
      ext::WakeList woken;
      const std::lock_guard lock(mutex);
      while (count != mine) notify.wait(mutex, {}, first == 0 ? never : now() + 10us);
      ++count;
      notify.notify_all(woken);
    }
  };
  std::thread other(take_every_other, 1);
  run({.loops = 1}, [&] {
    const ext::LoopReference alive;
    take_every_other(0);
  });
  other.join();
  EXPECT_EQ(count, 400);
}

TEST(Notify, TheAtomicFormWaitsForItsCondition) {
  run({.loops = 2}, [] {
    ext::AtomicNotify notify;
    std::atomic<bool> ready{false};
    EXPECT_FALSE(notify.wait({}, [&] { return ready.load(); }, now() + 1ms));
    const Task<> setter = spawn_on(1, [&] {
      ready = true;
      notify.notify();
    });
    EXPECT_TRUE(notify.wait({}, [&] { return ready.load(); }));
  });
}

TEST(Post, RunsAClosureOnTheGivenLoop) {
  run({.loops = 2}, [] {
    Promise<std::size_t> where;
    const Future<std::size_t> found = where.future();
    ext::post(ext::loop_at(1), [where = std::move(where)] { where.set_value(this_loop::index()); });
    EXPECT_EQ(found.get(), 1U);
  });
}

TEST(Post, CallOnPassesExceptionsAndCancellationAndServesAnyThread) {
  run({.loops = 2}, [] {
    ext::Loop& other = ext::loop_at(1);
    std::size_t where = 0;
    EXPECT_TRUE(blocking([&] { return ext::call_on(other, [&] { where = this_loop::index(); }); }));
    EXPECT_EQ(where, 1U);
    EXPECT_THROW(static_cast<void>(ext::call_on(other, [] { throw std::range_error(""); })),
                 std::range_error);
    CancelScope scope;
    EXPECT_FALSE(ext::call_on(other, [] { sleep_until(never); }, [&] { scope.cancel(); }));
  });
}

}  // namespace
}  // namespace weft
