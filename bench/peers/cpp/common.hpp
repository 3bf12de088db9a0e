// Shared by the C++ peers, which run the workloads of bench/workloads/README.md: PEER WORKLOAD THREADS N
#pragma once

#include <chrono>
#include <cinttypes>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <string>

using u64 = std::uint64_t;

inline u64 idle_rss = 0;

inline u64 peak_rss() {
  std::ifstream status("/proc/self/status");
  for (std::string word; status >> word && word != "VmHWM:";) {
  }
  u64 kb = 0;
  status >> kb;
  return kb;
}

inline std::uint32_t burn(std::uint32_t x) {
  for (int i = 0; i < 5000; ++i) {
    x ^= x << 13;
    x ^= x >> 17;
    x ^= x << 5;
  }
  return x;
}

// Times the workload, prints the result and leaves without tearing the runtime down.
template <class Workload>
[[noreturn]] void measure(Workload workload) {
  auto start = std::chrono::steady_clock::now();
  u64 sum = workload();
  std::chrono::duration<double> took = std::chrono::steady_clock::now() - start;
  std::printf("%.6f %" PRIu64 " %" PRIu64 "\n", took.count(), sum, idle_rss ? idle_rss : peak_rss());
  std::fflush(stdout);
  std::_Exit(0);
}
