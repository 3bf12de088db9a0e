// bench-workloads WORKLOAD THREADS N prints: seconds checksum peak_rss_kb [p99_seconds]
#include <chrono>
#include <fstream>
#include <iostream>
#include <optional>
#include <string>

#include <weft/runtime.hpp>

#include "workloads.hpp"

namespace {

long peak_kb = 0;
std::optional<double> p99_seconds;

}  // namespace

void note_memory() {
  std::ifstream status("/proc/self/status");
  for (std::string word; peak_kb == 0 && status >> word;) {
    if (word == "VmHWM:") status >> peak_kb;
  }
}

void note_p99(std::chrono::duration<double> latency) { p99_seconds = latency.count(); }

int main(int argc, char** argv) {
  Workloads workloads = actor_workloads();
  for (const auto more : {app_workloads, savina_workloads, strain_workloads, task_workloads}) {
    workloads.merge(more());
  }
  if (argc != 4 || !workloads.contains(argv[1])) {
    std::cerr << "usage: bench-workloads WORKLOAD THREADS N\nworkloads:";
    for (const auto& [name, workload] : workloads) std::cerr << ' ' << name;
    std::cerr << '\n';
    return 2;
  }
  const Workload& workload = workloads.at(argv[1]);
  const std::size_t threads = std::stoul(argv[2]);
  const Value n = std::stoll(argv[3]);
  weft::run(workload.offloads ? weft::Options{.loops = 1, .offload_threads = threads}
                              : weft::Options{.loops = threads},
            [&] {
              const auto start = std::chrono::steady_clock::now();
              const Value checksum = workload.run(n);
              const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
              note_memory();
              std::cout << elapsed.count() << ' ' << checksum << ' ' << peak_kb;
              if (p99_seconds) std::cout << ' ' << *p99_seconds;
              std::cout << '\n';
            });
}
