#include <benchmark/benchmark.h>

#include <chrono>
#include <stdexcept>

#include <weft/runtime.hpp>
#include <weft/scope.hpp>

#include "bench.hpp"

namespace features {

Bench::Bench(benchmark::State& state)
    : size(static_cast<int>(state.range(0))), loops(static_cast<int>(state.range(1))), state_(state) {}

bool Bench::round(long operations) { return state_.KeepRunningBatch(operations); }

void Bench::timed(Work work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  state_.SetIterationTime(std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
}

void Bench::on_each_loop(weft::ext::FunctionRef<void(int)> work) const {
  weft::scope([&](weft::Scope& tasks) {
    for (int loop = 0; loop < loops; ++loop) tasks.spawn_on(loop, [=] { work(loop); });
  });
}

void require(bool right) {
  if (!right) throw std::runtime_error("the answer is wrong");
}

Cases::Cases(std::initializer_list<Case> cases) noexcept {
  for (const Case& each : cases) {
    const auto run = [each](benchmark::State& state) {
      Bench bench(state);
      try {
        weft::run({.loops = static_cast<std::size_t>(bench.loops)}, [&] { each.run(bench); });
      } catch (const std::exception& error) {
        state.SkipWithError(error.what());
      }
    };
    // NOLINTNEXTLINE(clang-analyzer-cplusplus.NewDeleteLeaks): the library keeps it
    auto* const registered = benchmark::RegisterBenchmark(each.name, run)->UseManualTime();
    for (long loops = 1; loops <= each.most_loops; ++loops) {
      for (const long factor : {1, 10, 100}) {
        if (factor == 1 || each.usual_size != 0) registered->Args({each.usual_size * factor, loops});
      }
    }
  }
}

}  // namespace features

BENCHMARK_MAIN();
