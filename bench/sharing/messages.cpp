// Workloads of bench/workloads, in which loops are busy with messages.
#include "../workloads/workloads.hpp"
#include "scenarios.hpp"

void note_memory() {}

namespace {

std::size_t count(const Workload& workload, Value size, std::size_t operations) {
  measure([&] { workload.run(size); });
  return operations;
}

}  // namespace

Scenarios message_scenarios() {
  return {{"pingpong", [] { return count(actor_workloads().at("pingpong"), 250'000, 500'000); }},
          {"pairs", [] { return count(actor_workloads().at("pairs"), 500, 1'000'000); }},
          {"ask", [] { return count(actor_workloads().at("ask"), 500'000, 500'000); }},
          {"skynet", [] { return count(actor_workloads().at("skynet"), 100'000, 111'111); }},
          {"fib", [] { return count(savina_workloads().at("fib"), 25, 150'049); }},
          {"fanin", [] { return count(actor_workloads().at("fanin"), 5'000, 500'000); }}};
}
