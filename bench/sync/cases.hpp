// The cases that weft and Boost.Fiber share. sync.rs, among the peers, has the same ones.
//
// A `Kit` has a `Channel<T>`, a `Mutex`, `yield()`, and `together(threads, count, work)`, which calls
// `work(0)` to `work(count - 1)` as tasks that are dealt out over the threads.
#pragma once

#include <benchmark/benchmark.h>

#include <array>
#include <mutex>
#include <stdexcept>
#include <string>

namespace sync_bench {

/// It does this many operations on this many threads.
using Case = void (*)(int operations, int threads);

inline void require(bool right) {
  if (!right) throw std::logic_error("a benchmark computed a wrong result");
}

/// Times one operation of `body`, on one thread and on two.
inline void add(const std::string& name, int operations, Case body) {
  const auto timed = [=](benchmark::State& state) {
    while (state.KeepRunningBatch(operations)) body(operations, static_cast<int>(state.range()));
  };
  benchmark::RegisterBenchmark(name.c_str(), timed)->DenseRange(1, 2)->UseRealTime();
}

inline constexpr int many = 200'000;
inline constexpr int few = 8'000;
inline constexpr int capacity = 127;  // A channel of Boost.Fiber holds one less than a power of two.

struct Large {
  explicit Large(long first = 0) : words{first} {}
  explicit operator long() const { return words.front(); }

  std::array<long, 32> words;
};

/// An operation is one item, from one of the senders to the one receiver.
template <class Kit, int Senders, class Item>
void stream(int items, int threads) {
  typename Kit::template Channel<Item> channel(capacity);
  Kit::together(threads, 1 + Senders, [&](int task) {
    if (task > 0) {
      for (int i = 0; i < items / Senders; ++i) channel.send(Item{1});
      return;
    }
    long sum = 0;
    for (int i = 0; i < items; ++i) sum += static_cast<long>(*channel.receive());
    require(sum == items);
  });
}

/// An operation is a round trip.
template <class Kit>
void ping_pong(int trips, int threads) {
  typename Kit::template Channel<int> there(1);
  typename Kit::template Channel<int> back(1);
  Kit::together(threads, 2, [&](int task) {
    for (int i = 0; i < trips; ++i) {
      if (task == 0) {
        there.send(i);
        require(*back.receive() == i);
      } else {
        back.send(*there.receive());
      }
    }
  });
}

/// An operation is a lock and an unlock. Holders that yield make the others queue.
template <class Kit, int Tasks, bool Yields>
void mutex(int locks, int threads) {
  typename Kit::Mutex mutex;
  int count = 0;
  Kit::together(threads, Tasks, [&](int) {
    for (int i = 0; i < locks / Tasks; ++i) {
      const std::lock_guard lock(mutex);
      ++count;
      if (Yields) Kit::yield();
    }
  });
  require(count == locks);
}

template <class Kit>
void add_shared_cases(const std::string& runtime) {
  add(runtime + "/stream", many, &stream<Kit, 1, long>);
  add(runtime + "/stream_256_bytes", many, &stream<Kit, 1, Large>);
  add(runtime + "/fan_in", many, &stream<Kit, 4, long>);
  add(runtime + "/ping_pong", few, &ping_pong<Kit>);
  add(runtime + "/mutex", many, &mutex<Kit, 2, false>);
  add(runtime + "/mutex_queue", few, &mutex<Kit, 8, true>);
}

}  // namespace sync_bench
