// The workloads are defined in README.md.
#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <string>

using Value = std::int64_t;

/// Runs on the first loop with the size `n`, and returns its checksum.
struct Workload {
  Value (*run)(Value n);
  /// THREADS sizes the offload pool, beside one loop.
  bool offloads = false;
};

using Workloads = std::map<std::string, Workload>;

Workloads actor_workloads();
Workloads app_workloads();
Workloads savina_workloads();
Workloads strain_workloads();
Workloads task_workloads();

/// Reads the peak of resident memory now, in place of at the end.
void note_memory();

/// Adds the 99th percentile of a latency to the output.
void note_p99(std::chrono::duration<double> latency);
