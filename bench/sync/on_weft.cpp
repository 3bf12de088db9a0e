#include <chrono>

#include <weft/runtime.hpp>
#include <weft/scope.hpp>
#include <weft/sync.hpp>

#include "cases.hpp"

namespace sync_bench {
namespace {

struct Weft {
  template <class T>
  using Channel = weft::Channel<T>;
  using Mutex = weft::Mutex;

  static void yield() { weft::yield(); }

  static void together(std::size_t loops, int count, weft::ext::FunctionRef<void(int)> work) {
    weft::run({.loops = loops}, [&] {
      weft::scope([&](weft::Scope& tasks) {
        for (int task = 0; task < count; ++task) tasks.spawn_on(task % loops, [=] { work(task); });
      });
    });
  }
};

/// An operation is one item, from either of two channels.
template <bool Timed>
void select(int items, int loops) {
  const std::array channels{weft::Channel<long>(capacity), weft::Channel<long>(capacity)};
  Weft::together(loops, 3, [&](int task) {
    if (task > 0) {
      for (int i = 0; i < items / 2; ++i) channels[task - 1].send(1);
      return;
    }
    const auto from = [&](int index) {
      return weft::on_receive(channels[index], [](std::optional<long> item) { return *item; });
    };
    long sum = 0;
    for (int i = 0; i < items; ++i) {
      if constexpr (Timed) {
        sum += weft::select(from(0), from(1), weft::on_timeout(std::chrono::seconds(10), [] { return 0L; }));
      } else {
        sum += weft::select(from(0), from(1));
      }
    }
    require(sum == items);
  });
}

/// Two tasks share `operations` calls.
void repeat(int operations, int loops, const auto& operation) {
  Weft::together(loops, 2, [&](int) {
    for (int i = 0; i < operations / 2; ++i) operation();
  });
}

void read_lock(int locks, int loops) {
  weft::SharedMutex mutex;
  repeat(locks, loops, [&] { const std::shared_lock lock(mutex); });
}

void semaphore(int permits, int loops) {
  weft::Semaphore semaphore(2);
  repeat(permits, loops, [&] { const weft::Permit permit = semaphore.permit(); });
}

/// Eight tasks share two permits, and yield while they hold one.
void semaphore_queue(int permits, int loops) {
  weft::Semaphore semaphore(2);
  Weft::together(loops, 8, [&](int) {
    for (int i = 0; i < permits / 8; ++i) {
      const weft::Permit permit = semaphore.permit();
      weft::yield();
    }
  });
}

void pool(int leases, int loops) {
  const weft::Pool pool(2, [] { return 0; });
  repeat(leases, loops, [&] { ++*pool.acquire(); });
}

void loop_local(int reads, int loops) {
  const weft::LoopLocal<long> local;
  repeat(reads, loops, [&] { benchmark::DoNotOptimize(++*local); });
}

[[maybe_unused]] const bool added = [] {
  add_shared_cases<Weft>("weft");
  add("weft/select", many, &select<false>);
  add("weft/select_timeout", many, &select<true>);
  add("weft/read_lock", many, &read_lock);
  add("weft/semaphore", many, &semaphore);
  add("weft/semaphore_queue", few, &semaphore_queue);
  add("weft/pool", many, &pool);
  add("weft/loop_local", many, &loop_local);
  return true;
}();

}  // namespace
}  // namespace sync_bench
