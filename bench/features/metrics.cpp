// Series last as long as the process, so time a scrape in a process of its own.
#include <algorithm>
#include <numeric>
#include <string>
#include <vector>

#include <weft/inspect.hpp>
#include <weft/metrics.hpp>

#include "bench.hpp"

namespace features {
namespace {

namespace metrics = weft::metrics;

constexpr int calls = 100'000;

void counter(Bench& bench) {
  const metrics::Counter orders("orders_total", "Orders taken.");
  const std::uint64_t before = orders.value();
  const std::uint64_t added = bench.repeat(calls, [&](int) { orders.add(); });
  require(orders.value() == before + added);
}

void gauge(Bench& bench) {
  const metrics::Gauge level("open_orders", "Orders not yet served.");
  level.set(0);
  const long added = bench.repeat(calls, [&](int) { level.add(1); });
  require(level.value() == static_cast<double>(added));
}

/// The size is the number of bounds, over which the values are spread.
void histogram(Bench& bench) {
  std::vector<double> bounds(bench.size);
  std::iota(bounds.begin(), bounds.end(), 0);
  const metrics::Histogram sizes("sizes_" + std::to_string(bench.size), "Sizes.", bounds);
  const double step = bench.size / 65536.0;
  bench.repeat(calls, [&](int i) { sizes.observe((i * 7919U * i >> 8 & 65535) * step); });
}

std::vector<std::string> shops(const Bench& bench) {
  std::vector<std::string> names(bench.size);
  for (int i = 0; i < bench.size; ++i) names[i] = "shop-" + std::to_string(i * 7919 % bench.size);
  return names;
}

/// Makes a handle for each use. The size is the number of series.
void labelled(Bench& bench) {
  const auto names = shops(bench);
  bench.repeat(calls / 5, [&](int i) {
    metrics::Counter("dishes_total", "Dishes served, by shop.",
                     {{"shop", names[i % bench.size]}, {"dish", "soup"}})
        .add();
  });
}

/// The size is the number of histograms, and an operation is one of them in Prometheus's text.
void scrape(Bench& bench) {
  for (const std::string& name : shops(bench))
    metrics::Histogram("wait_seconds", "Waits.", metrics::latency_bounds(), {{"shop", name}}).observe(0.003);
  const long least_lines = bench.size * std::ssize(metrics::latency_bounds());
  while (bench.round(bench.size)) {
    std::string text;
    bench.timed([&] { text = weft::to_prometheus(weft::stats()); });
    require(std::ranges::count(text, '\n') > least_lines);
  }
}

const Cases cases{
    {"metrics-counter", counter, 0, 2},      {"metrics-gauge", gauge, 0, 2},
    {"metrics-histogram", histogram, 20, 2}, {"metrics-scrape", scrape, 100},
    {"metrics-labelled", labelled, 100, 2},
};

}  // namespace
}  // namespace features
