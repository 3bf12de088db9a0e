#pragma once

#include <cstddef>
#include <map>
#include <string>

#include <weft/ext/function_ref.hpp>

/// Runs on the first loop, calls `measure` once, and returns how many operations that covered.
using Scenario = std::size_t (*)();
using Scenarios = std::map<std::string, Scenario>;

Scenarios http_scenarios();
Scenarios message_scenarios();
Scenarios waking_scenarios();

/// Counts the accesses of every thread while `work` runs.
void measure(weft::ext::FunctionRef<void()> work);

/// The same after a run that is not counted, in which loops make their stacks and fill their caches.
inline void measure_warm(weft::ext::FunctionRef<void()> work) {
  work();
  measure(work);
}
