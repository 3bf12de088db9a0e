#include <weft/testing.hpp>

#include <cstdlib>
#include <exception>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include <weft/errors.hpp>

#include "config/options.hpp"
#include "loop/loop.hpp"
#include "runtime/instance.hpp"
#include "simulator.hpp"

namespace weft::testing {

using weft::detail::Instance;
using weft::detail::simulation;
using weft::detail::Simulator;

namespace {

/// All that a hung run's stacks may refer to.
struct Run {
  explicit Run(const SimOptions& options) : simulator(options) {}

  Simulator simulator;
  std::unique_ptr<Instance> instance;
  std::exception_ptr error;
  ext::Runnable abort{[](ext::Runnable&) noexcept { Instance::of(*ext::current_loop()).abort_at({}); }};
};

std::string parked_work(Instance& instance) {
  std::string text;
  for (const auto& loop : instance.loops()) {
    std::map<std::string, int> counts;
    loop->each_parked([&](const weft::detail::Fiber&, const ext::RunContext& run_context) {
      ++counts[run_context.work().label().text()];
    });
    for (const auto& [label, count] : counts) {
      text += "\n  parked on loop " + std::to_string(loop->index()) + ": " + label;
      if (count > 1) text += " (" + std::to_string(count) + " times)";
    }
  }
  return text;
}

Simulator& current_simulator() {
  if (simulation == nullptr) throw std::logic_error("testing::seed and testing::random need a simulation");
  return static_cast<Simulator&>(*simulation);
}

}  // namespace

void detail::simulate(const SimOptions& options, ext::FunctionRef<void()> main) {
  if (simulation != nullptr || ext::current_loop() != nullptr) {
    throw std::logic_error("testing::simulate was called inside a runtime");
  }
  auto run = std::make_unique<Run>(options);
  const std::unique_ptr<Simulator, decltype([](Simulator*) { simulation = nullptr; })> installed(
      &run->simulator);
  simulation = installed.get();
  // Nothing may depend on the machine or the environment.
  run->instance = std::make_unique<Instance>(Options{
      .loops = options.loops, .poller = PollerKind::epoll, .offload_threads = 2, .blocking_threads = 64});
  run->simulator.start_thread([&state = *run, main] {
    try {
      state.instance->run(main);
    } catch (...) {
      state.error = std::current_exception();
    }
  });

  const char* const reason = run->simulator.run();
  if (reason == nullptr) {
    if (run->error) std::rethrow_exception(run->error);
    return;
  }
  std::string text =
      "seed " + std::to_string(options.seed) + " hung: " + reason + parked_work(*run->instance);
  run->instance->loops().front()->inbox().post(run->abort);
  if (run->simulator.run() != nullptr) {
    text += "\nCancelling did not end it, so its memory is abandoned.";
    static auto& abandoned = *new std::vector<std::unique_ptr<Run>>;
    abandoned.push_back(std::move(run));
  }
  throw Hang(text);
}

void explore(const ExploreOptions& options, ext::FunctionRef<void()> function) {
  std::uint64_t first = 0;
  std::uint64_t count = options.seeds;
  if (const std::optional<std::uint64_t> seed = weft::detail::environment_number("WEFT_SEED")) {
    first = *seed;
    count = 1;
  }
  for (std::uint64_t seed = first; seed - first < count; ++seed) {
    try {
      detail::simulate({.seed = seed, .loops = options.loops}, function);
    } catch (const Hang&) {
      throw;
    } catch (...) {
      std::throw_with_nested(
          SeedFailed("seed " + std::to_string(seed) + " failed: " + describe(std::current_exception())));
    }
  }
}

std::uint64_t seed() { return current_simulator().seed(); }

std::uint64_t random(std::uint64_t bound) {
  if (bound == 0) throw std::invalid_argument("testing::random needs a bound above zero");
  return current_simulator().choose(bound);
}

}  // namespace weft::testing
