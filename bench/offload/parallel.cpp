// The parallel algorithms, from a loop, beside the same work on one thread and on oneTBB called directly.
#include <benchmark/benchmark.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/parallel_reduce.h>
#include <oneapi/tbb/parallel_sort.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>
#include <vector>

#include <weft/parallel.hpp>
#include <weft/runtime.hpp>

namespace {

using Items = std::vector<double>;
using Span = tbb::blocked_range<Items::iterator>;

const auto wave = [](double& item) { item = std::sin(item); };

void for_serial(Items& items) { std::ranges::for_each(items, wave); }
void for_weft(Items& items) { weft::parallel_for(items, wave); }
void for_tbb(Items& items) {
  tbb::parallel_for(std::size_t{0}, items.size(), [&](std::size_t i) { wave(items[i]); });
}

void reduce_serial(Items& items) { items[0] = std::accumulate(items.begin(), items.end(), 0.0); }
void reduce_weft(Items& items) { items[0] = weft::parallel_reduce(items, 0.0); }
void reduce_tbb(Items& items) {
  const auto add = [](const Span& span, double sum) {
    return std::accumulate(span.begin(), span.end(), sum);
  };
  items[0] = tbb::parallel_reduce(Span(items.begin(), items.end()), 0.0, add, std::plus());
}

const auto square = [](double item) { return item * item; };
const auto add_square = [](double sum, double item) { return sum + square(item); };

void squares_serial(Items& items) { items[0] = std::accumulate(items.begin(), items.end(), 0.0, add_square); }
void squares_weft(Items& items) { items[0] = weft::parallel_reduce(items, 0.0, std::plus(), square); }
void squares_tbb(Items& items) {
  const auto add = [](const Span& span, double sum) {
    return std::accumulate(span.begin(), span.end(), sum, add_square);
  };
  items[0] = tbb::parallel_reduce(Span(items.begin(), items.end()), 0.0, add, std::plus());
}

void sort_serial(Items& items) { std::ranges::sort(items); }
void sort_weft(Items& items) { weft::parallel_sort(items); }
void sort_tbb(Items& items) { tbb::parallel_sort(items); }

void measure(benchmark::State& state, void (*algorithm)(Items&), bool on_loop) {
  const auto body = [&] {
    std::mt19937_64 random(1);
    Items items(state.range(0));
    for ([[maybe_unused]] auto round : state) {
      for (double& item : items) item = static_cast<double>(random() % 1'000'000) / 1e6;
      const weft::TimePoint start = weft::now();
      algorithm(items);
      state.SetIterationTime(std::chrono::duration<double>(weft::now() - start).count());
    }
  };
  on_loop ? weft::run(body) : body();
}

void add(const std::string& name, void (*algorithm)(Items&)) {
  for (const int size : {1000, 100'000, 1'000'000}) {
    benchmark::RegisterBenchmark(name.c_str(), measure, algorithm, name.ends_with("weft"))
        ->Arg(size)
        ->Iterations(std::max(2, 1'000'000 / size))
        ->UseManualTime()
        ->Unit(benchmark::kMicrosecond);
  }
}

}  // namespace

int main(int argc, char** argv) {
  add("for/serial", for_serial);
  add("for/tbb", for_tbb);
  add("for/weft", for_weft);
  add("reduce/serial", reduce_serial);
  add("reduce/tbb", reduce_tbb);
  add("reduce/weft", reduce_weft);
  add("squares/serial", squares_serial);
  add("squares/tbb", squares_tbb);
  add("squares/weft", squares_weft);
  add("sort/serial", sort_serial);
  add("sort/tbb", sort_tbb);
  add("sort/weft", sort_weft);
  benchmark::Initialize(&argc, argv);
  benchmark::RunSpecifiedBenchmarks();
}
