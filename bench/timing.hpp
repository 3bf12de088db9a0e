// How a program times one operation for bench/run. peers/node/timing.js does the same.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdio>

/// Repeats `operation` for `seconds` to warm up, and as long again in earnest. Prints the mean seconds of a
/// call, and what the last one returned.
void report(double seconds, const auto& operation, std::FILE* to = stdout) {
  using Clock = std::chrono::steady_clock;
  double mean = 0;
  std::size_t result = 0;
  for (int pass = 0; pass < 2; ++pass) {
    const Clock::time_point start = Clock::now();
    double elapsed = 0;
    for (long calls = 0; elapsed < seconds;) {
      for (const long goal = calls + 1 + calls / 4; calls < goal; ++calls) result = operation();
      elapsed = std::chrono::duration<double>(Clock::now() - start).count();
      mean = elapsed / static_cast<double>(calls);
    }
  }
  std::fprintf(to, "%g %zu\n", mean, result);
}
