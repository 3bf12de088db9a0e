// What the machine takes for the steps that a primitive which works across threads cannot avoid.
#include <atomic>
#include <thread>

#include "cases.hpp"

namespace sync_bench {
namespace {

/// One atomic operation to send or lock, and one to receive or unlock.
void two_atomics(benchmark::State& state) {
  std::atomic<int> word{0};
  while (state.KeepRunning()) {
    word.exchange(1);
    word.exchange(0);
  }
}
BENCHMARK(two_atomics)->Name("floor/two_atomics")->Arg(1)->UseRealTime();

/// A cache line goes to another spinning thread and comes back.
void round_trip(benchmark::State& state) {
  alignas(64) std::atomic<bool> away{false};
  const std::jthread other([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      if (away.load()) away.store(false);
    }
  });
  while (state.KeepRunning()) {
    away.store(true);
    while (away.load()) continue;
  }
}
BENCHMARK(round_trip)->Name("floor/round_trip")->Arg(2)->UseRealTime();

}  // namespace
}  // namespace sync_bench
