// The cost of flows. Each iteration is one item of the source. Streams.java and streams.js, among the
// peers, have the same cases, except for those on lines.
#include <benchmark/benchmark.h>

#include <algorithm>
#include <charconv>
#include <chrono>
#include <cstdint>
#include <memory>
#include <random>
#include <string>
#include <string_view>

#include <weft/flow.hpp>
#include <weft/io/lines.hpp>
#include <weft/runtime.hpp>

namespace {

using namespace std::chrono_literals;
namespace flow = weft::flow;

constexpr auto triple = [](int item) { return item * 3; };
constexpr auto is_even = [](int item) { return item % 2 == 0; };

/// Each item must really arrive, or the compiler would work some of the sums out by itself.
std::int64_t sum(const auto& items) {
  return items.reduce(std::int64_t{0}, [](std::int64_t total, std::int64_t item) {
    benchmark::DoNotOptimize(item);
    return total + item;
  });
}

auto numbers(int count) { return flow::range(0, count); }
auto evens(int count) { return numbers(count).map(triple).filter(is_even); }

/// Adds the items up, and requests them 128 at a time.
struct Adder : weft::Subscriber<int> {
  void on_subscribe(std::shared_ptr<weft::Subscription> given) override {
    subscription = std::move(given);
    subscription->request(128);
  }
  void on_next(int item) override {
    total += item;
    if (++seen % 128 == 0) subscription->request(128);
  }
  void on_error(std::exception_ptr error) override { result.set_exception(error); }
  void on_complete() override { result.set_value(total); }

  std::shared_ptr<weft::Subscription> subscription;
  std::int64_t total = 0;
  std::uint64_t seen = 0;
  weft::Promise<std::int64_t> result;
};

/// Lines of 2 to 16 numbers with commas between, in chunks as a file would give them.
weft::Flow<weft::Bytes> lines(int count) {
  static const weft::Bytes chunk = [] {
    std::mt19937 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp)
    std::string text;
    for (int line = 0; line < 1000; ++line) {
      for (auto fields = 2 + random() % 15; fields > 0; --fields)
        text += std::to_string(static_cast<double>(random() % 10'000'000) / 1000) + (fields > 1 ? "," : "\n");
    }
    return weft::Bytes(std::move(text));
  }();
  return weft::split_lines(numbers(count / 1000).map([](int) { return chunk; }));
}

constexpr auto add_fields = [](std::string_view line) {
  double total = 0;
  for (const char* next = line.begin(); next != line.end();) {
    double field = 0;
    next = std::from_chars(next + (*next == ',' ? 1 : 0), line.end(), field).ptr;
    total += field;
  }
  return static_cast<std::int64_t>(total);
};
constexpr auto count_commas = [](std::string_view line) { return std::ranges::count(line, ','); };

/// `run(count)` puts a flow together and runs it.
void add(const char* name, std::int64_t (*run)(int), std::initializer_list<int> counts = {1'000'000}) {
  auto* added = benchmark::RegisterBenchmark(name, [run](benchmark::State& state) {
    const int count = static_cast<int>(state.range(0));
    std::int64_t result = 0;
    while (state.KeepRunningBatch(count)) benchmark::DoNotOptimize(result = run(count));
    state.SetLabel(std::to_string(result));
  });
  for (const int count : counts) added->Arg(count);
  added->UseRealTime();
}

void add_cases() {
  add("chain", [](int n) { return sum(evens(n)); }, {10, 1'000'000});
  add("erased_chain", [](int n) {
    const weft::Flow<int> source = numbers(n);
    const weft::Flow<int> tripled = source.map(triple);
    return sum(weft::Flow<int>(tripled.filter(is_even)));
  });
  add("hop", [](int n) { return sum(numbers(n).map(triple).hop().filter(is_even)); }, {10, 1'000'000});
  add("create", [](int n) {
    return sum(flow::create<int>([n](flow::Emitter<int>& emit) {
      for (int item = 0; item < n; ++item) emit(item);
    }));
  });
  add("range_for", [](int n) {
    std::int64_t total = 0;
    for (const int item : numbers(n)) total += item;
    return total;
  });
  add("subscriber",
      [](int n) {
        const auto adder = std::make_shared<Adder>();
        numbers(n).subscribe(adder);
        return adder->result.future().get();
      },
      {10, 1'000'000});
  add("buffer",
      [](int n) { return sum(numbers(n).buffer(100).map([](const auto& batch) { return batch.back(); })); });
  add("concat_map", [](int n) { return sum(numbers(n / 10).concat_map([](int) { return numbers(10); })); });
  add("flat_map", [](int n) { return sum(numbers(n / 10).flat_map([](int) { return numbers(10); })); });
  add("merge", [](int n) { return sum(flow::merge(numbers(n / 2), numbers(n / 2))); });
  add("zip", [](int n) {
    return sum(flow::zip(numbers(n), numbers(n)).map([](auto both) { return both.first + both.second; }));
  });
  add("group_by", [](int n) {
    const auto groups = numbers(n).group_by([](int item) { return item % 16; });
    return sum(groups.flat_map([](const auto& group) { return group.items; }));
  });
  add("share", [](int n) {
    const flow::Hot<int> hot = numbers(n).share({.subscribers = 4});
    const auto total = flow::mono([&] { return sum(hot); });
    return sum(flow::merge(total, total, total, total));
  });
  add("timeout", [](int n) { return sum(numbers(n).timeout(10s)); }, {100'000});
  add("map_parallel", [](int n) { return sum(numbers(n).map_parallel(triple)); }, {10'000});
  add("parse_lines/serial", [](int n) { return sum(lines(n).map(add_fields)); });
  add("parse_lines/weft", [](int n) { return sum(lines(n).map_parallel(add_fields)); });
  add("scan_lines/serial", [](int n) { return sum(lines(n).map(count_commas)); });
  add("scan_lines/weft", [](int n) { return sum(lines(n).map_parallel(count_commas)); });
}

}  // namespace

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 2;
  add_cases();
  weft::run({.loops = 2}, [] { benchmark::RunSpecifiedBenchmarks(); });
}
