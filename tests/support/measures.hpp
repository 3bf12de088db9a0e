// Looking at the process's metrics, and waiting for what happens in real time.
#pragma once

#include <string>

#include <weft/cancel.hpp>
#include <weft/metrics.hpp>
#include <weft/task.hpp>

#include "support/harness.hpp"

namespace weft::test {

/// Waits until it holds. Throws `TimedOut` after a minute.
inline void wait_until(ext::FunctionRef<bool()> holds) {
  with_timeout(60s, [&] {
    while (!holds()) sleep_for(2ms);
  });
}

/// The sum of a metric's series.
inline double total_of(const std::string& name) {
  double sum = 0;
  for (const metrics::Family& family : metrics::collect()) {
    for (const metrics::Sample& sample : family.samples) sum += family.name == name ? sample.value : 0;
  }
  return sum;
}

}  // namespace weft::test
