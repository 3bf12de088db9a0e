// The cost of the core's operations, on one loop. Each iteration is one operation.
#include <benchmark/benchmark.h>

#include <chrono>
#include <cstdint>
#include <vector>

#include <weft/callbacks.hpp>
#include <weft/generator.hpp>
#include <weft/offload.hpp>
#include <weft/runtime.hpp>
#include <weft/scope.hpp>
#include <weft/task_queue.hpp>
#include <weft/timer.hpp>

namespace {

using namespace std::chrono_literals;
using benchmark::DoNotOptimize;
using benchmark::State;

/// Runs `step` `each` times in each of `state.range(0)` tasks.
template <class Step>
void in_tasks(State& state, int each, Step step) {
  while (state.KeepRunningBatch(state.range(0) * each)) {
    weft::scope([&](weft::Scope& tasks) {
      for (int task = 0; task < state.range(0); ++task) {
        tasks.spawn([&] {
          for (int i = 0; i < each; ++i) step();
        });
      }
    });
  }
}

void clock_read(State& state) {
  for (auto _ : state) DoNotOptimize(weft::now());
}
BENCHMARK(clock_read);

void yield(State& state) { in_tasks(state, 1'000, weft::yield); }
BENCHMARK(yield)->Arg(1)->Arg(100)->Arg(10'000);

void spawn_and_join(State& state) {
  std::vector<weft::Task<int>> tasks(state.range(0));
  while (state.KeepRunningBatch(state.range(0))) {
    for (auto& task : tasks) task = weft::spawn([] { return 1; });
    for (auto& task : tasks) DoNotOptimize(task.get());
  }
}
BENCHMARK(spawn_and_join)->Arg(1)->Arg(1'000)->Arg(100'000);

void spawn_in_scope(State& state) {
  in_tasks(state, 1, [] {});
}
BENCHMARK(spawn_in_scope)->Arg(1'000);

void task_queue_job(State& state) {
  weft::TaskQueue queue(8);
  while (state.KeepRunningBatch(1'000)) {
    for (int i = 0; i < 1'000; ++i) queue.add([] {});
    queue.join();
  }
}
BENCHMARK(task_queue_job);

void promise(State& state) {
  for (auto _ : state) {
    const weft::Promise<int> promise;
    promise.set_value(1);
    DoNotOptimize(promise.future().get());
  }
}
BENCHMARK(promise);

void next_tick(State& state) {
  while (state.KeepRunningBatch(100)) {
    for (int i = 0; i < 100; ++i) weft::next_tick([] {});
    weft::yield();
  }
}
BENCHMARK(next_tick);

/// Cancels the oldest of `state.range(0)` armed timers, and arms another.
void timer_rearm(State& state) {
  std::int64_t count = 0;
  const auto arm = [&] { return weft::set_timeout(1h + ++count * 7919 % 59'000 * 1ms, [] {}); };
  std::vector<weft::Timer> timers(state.range(0));
  for (auto& timer : timers) timer = arm();
  while (state.KeepRunningBatch(state.range(0))) {
    for (auto& timer : timers) {
      timer.cancel();
      timer = arm();
    }
  }
  for (auto& timer : timers) timer.cancel();
}
BENCHMARK(timer_rearm)->Arg(1'000)->Arg(100'000)->Arg(10'000'000);

void timer_fire(State& state) {
  constexpr int count = 100'000;
  while (state.KeepRunningBatch(count)) {
    for (int i = 0; i < count; ++i) weft::set_timeout(1ms, [] {});
    weft::sleep_for(1ms);
  }
}
BENCHMARK(timer_fire);

void with_timeout(State& state) {
  for (auto _ : state) DoNotOptimize(weft::with_timeout(1s, [] { return 1; }));
}
BENCHMARK(with_timeout);

void cancel_parked_task(State& state) {
  for (auto _ : state) {
    const weft::Task task = weft::spawn([] { weft::sleep_until(weft::never); });
    weft::yield();
  }
}
BENCHMARK(cancel_parked_task);

weft::Generator<int> naturals() {
  return weft::Generator<int>([](weft::Yield<int>& yield) {
    for (unsigned i = 0;; ++i) yield(static_cast<int>(i));
  });
}

void generator_next(State& state) {
  auto generator = naturals();
  for (auto _ : state) DoNotOptimize(generator.next());
}
BENCHMARK(generator_next);

void generator_of_one(State& state) {
  for (auto _ : state) {
    for (int value : weft::Generator<int>([](weft::Yield<int>& yield) { yield(1); })) DoNotOptimize(value);
  }
}
BENCHMARK(generator_of_one);

void offload(State& state) {
  in_tasks(state, 1'000, [] { weft::offload([] {}); });
}
BENCHMARK(offload)->Arg(1)->Arg(256)->UseRealTime();

void blocking(State& state) {
  in_tasks(state, 100, [] { weft::blocking([] {}); });
}
BENCHMARK(blocking)->Arg(1)->Arg(256)->UseRealTime();

}  // namespace

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 2;
  weft::run({.loops = 1}, [] { benchmark::RunSpecifiedBenchmarks(); });
}
