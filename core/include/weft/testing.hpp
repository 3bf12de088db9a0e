// The real scheduler on one thread, in virtual time, with every choice drawn from a seed. Link
// `weft::testing`.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <stdexcept>
#include <type_traits>

#include <weft/ext/function_ref.hpp>
#include <weft/ext/slot.hpp>
#include <weft/time.hpp>

namespace weft::testing {

struct SimOptions {
  std::uint64_t seed = 0;
  std::size_t loops = 2;
  /// Whether waits yield at random, as they do when a budget runs out. Turn it off to assert an exact order.
  bool chaos = true;
  /// A run that reaches either limit counts as hung.
  Delay time_limit = std::chrono::years(1);
  std::uint64_t step_limit = 100'000'000;
};

struct ExploreOptions {
  std::uint64_t seeds = 100;
  std::size_t loops = 2;
};

/// The run could not end by itself. The text has the seed and what was parked. Everything has been cancelled.
struct Hang : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// A seed of `explore` threw. The text has the seed, and the exception is nested.
struct SeedFailed : std::runtime_error {
  using std::runtime_error::runtime_error;
};

namespace detail {
void simulate(const SimOptions& options, ext::FunctionRef<void()> main);
}

/// As `weft::run`. Loops and pool workers alternate on the calling thread, and the clock jumps when all of
/// them wait. The same seed gives the same run. The code must use no threads, sockets or blocking calls of
/// its own. Inside a runtime it throws `std::logic_error`, as `explore` does.
template <class F>
std::invoke_result_t<F&> simulate(const SimOptions& options, F&& function) {
  ext::Slot<std::invoke_result_t<F&>> result;
  detail::simulate(options, [&] { result.fill(function); });
  return result.take();
}

/// Simulates `function` with each seed from 0 up, or only with `WEFT_SEED` if that is set.
void explore(const ExploreOptions& options, ext::FunctionRef<void()> function);

/// Inside a simulation: its seed, and a number under `bound` that is drawn from it.
std::uint64_t seed();
std::uint64_t random(std::uint64_t bound);

}  // namespace weft::testing
