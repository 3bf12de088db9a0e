// For tests whose names begin with `Explore`, which the script `explore` runs with more seeds.
#pragma once

#include <cstdint>
#include <cstdlib>
#include <stdexcept>
#include <string>

#include <weft/testing/host.hpp>

#include "support/harness.hpp"

namespace weft::test {

/// Fails the seed.
inline void require(bool holds, const std::string& otherwise) {
  if (!holds) throw std::runtime_error(otherwise);
}

/// Runs `body` for `seeds` times `WEFT_EXPLORE` seeds, or a fifth of them under a sanitizer. The first that
/// throws or fails an expectation fails the test, with its event log.
inline void explore(std::uint64_t seeds, ext::FunctionRef<void()> body) {
  const char* const factor = std::getenv("WEFT_EXPLORE");  // NOLINT(concurrency-mt-unsafe)
  if (factor != nullptr) seeds *= std::stoull(factor);
  testing::explore({.seeds = sanitized ? (seeds + 4) / 5 : seeds}, [&] {
    body();
    require(!::testing::Test::HasFailure(), "an expectation");
  });
}

}  // namespace weft::test
