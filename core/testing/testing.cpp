#include <weft/testing.hpp>

#include <cstdio>
#include <exception>
#include <memory>
#include <string>
#include <vector>

#include <weft/errors.hpp>
#include <weft/ext/at_exit.hpp>
#include <weft/testing/host.hpp>

#include "config/options.hpp"
#include "run.hpp"

namespace weft::testing {

using weft::detail::Run;
using weft::detail::simulation;

namespace {

struct Outcome {
  std::exception_ptr error;
  std::string events;  ///< To follow the first line of a report. Empty if there were none.
};

std::string events_of(const Run& run) { return run.log().empty() ? "" : "\nevents:" + run.log().text(); }

/// Throws `Hang`.
Outcome run_once(const SimOptions& options, ext::FunctionRef<void()> main) {
  if (simulation != nullptr || ext::current_loop() != nullptr) {
    throw std::logic_error("testing::simulate was called inside a runtime");
  }
  auto run = std::make_unique<Run>(options);
  simulation = run.get();
  const ext::AtExit uninstall([&run] {
    if (run) run->clear();
    simulation = nullptr;
  });
  run->start_runtime(run->host_named("main"), main);

  const char* const reason = run->run();
  if (reason == nullptr) return {run->error(), run->error() ? events_of(*run) : ""};

  std::string text = "seed " + std::to_string(options.seed) + " hung: " + reason;
  if (run->error()) text += ", after it had failed: " + describe(run->error());
  text += run->parked_work() + events_of(*run);
  run->abort_all();
  if (run->run() != nullptr) {
    text += "\nCancelling did not end it, so its memory is abandoned.";
    static auto& abandoned = *new std::vector<std::unique_ptr<Run>>;
    abandoned.push_back(std::move(run));
  }
  throw Hang(text);
}

std::string report(std::uint64_t seed, const Outcome& outcome) {
  return "seed " + std::to_string(seed) + " failed: " + describe(outcome.error) + outcome.events;
}

}  // namespace

void detail::simulate(const SimOptions& options, ext::FunctionRef<void()> main) {
  const Outcome outcome = run_once(options, main);
  if (!outcome.error) return;
  // The exception keeps its type, so it cannot carry the log.
  if (!outcome.events.empty())
    static_cast<void>(std::fprintf(stderr, "%s\n", report(options.seed, outcome).c_str()));
  std::rethrow_exception(outcome.error);
}

void explore(const ExploreOptions& options, ext::FunctionRef<void()> function) {
  std::uint64_t first = 0;
  std::uint64_t count = options.seeds;
  if (const std::optional<std::uint64_t> seed = weft::detail::environment_number("WEFT_SEED")) {
    first = *seed;
    count = 1;
  }
  for (std::uint64_t seed = first; seed - first < count; ++seed) {
    const Outcome outcome = run_once({.seed = seed, .loops = options.loops}, function);
    try {
      if (outcome.error) std::rethrow_exception(outcome.error);
    } catch (...) {
      std::throw_with_nested(SeedFailed(report(seed, outcome)));
    }
  }
}

std::uint64_t seed() { return Run::current("testing::seed").options().seed; }

std::uint64_t random(std::uint64_t bound) {
  if (bound == 0) throw std::invalid_argument("testing::random needs a bound above zero");
  return Run::current("testing::random").choose(bound);
}

void record(std::string text) {
  Run& run = Run::current("testing::record");
  if (!run.crashed()) run.record(run.host(), std::move(text));
}

std::string event_log() {
  const std::string text = Run::current("testing::event_log").log().text();
  return text.empty() ? text : text.substr(1) + '\n';
}

}  // namespace weft::testing
