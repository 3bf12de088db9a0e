// The workloads of tasks, timers and offloaded jobs.
#include <chrono>
#include <vector>

#include <weft/offload.hpp>
#include <weft/task.hpp>
#include <weft/timer.hpp>

#include "workloads.hpp"

namespace {

/// Runs `body(i)` for each `i` under `count`, each in a task, and adds up the results.
template <class Body>
Value sum_of_tasks(int count, Body body) {
  std::vector<weft::Task<Value>> tasks;
  tasks.reserve(count);
  for (int i = 0; i < count; ++i) tasks.push_back(weft::spawn([body, i] { return body(i); }));
  Value sum = 0;
  for (const auto& task : tasks) sum += task.get();
  return sum;
}

Value yields(Value n) {
  return sum_of_tasks(100, [n](int) {
    Value count = 0;
    for (; count < n; ++count) weft::yield();
    return count;
  });
}

Value spawns(Value n) {
  Value sum = 0;
  for (Value base = 0; base < n; base += 1000)
    sum += sum_of_tasks(1000, [base](int i) { return base + i + 1; });
  return sum;
}

Value timers(Value n) {
  Value ended = 0;
  std::vector<weft::Timer> armed;
  armed.reserve(n);
  for (Value i = 0; i < n; ++i) {
    armed.push_back(weft::set_timeout(std::chrono::milliseconds(1000 + i * 7919 % 59000), [&] { ++ended; }));
  }
  for (weft::Timer& timer : armed) {
    ended += timer.active() ? 1 : 0;
    timer.cancel();
    timer = {};
  }
  weft::yield();
  return ended;
}

template <int InFlight>
Value offloads(Value n) {
  Value next = 0;
  return sum_of_tasks(InFlight, [&next, n](int) {
    Value sum = 0;
    while (next < n) sum += weft::offload([i = next++] { return i + 1; });
    return sum;
  });
}

}  // namespace

Workloads task_workloads() {
  return {{"yield", {yields}},
          {"spawn", {spawns}},
          {"timers", {timers}},
          {"offload1", {.run = offloads<1>, .offloads = true}},
          {"offload256", {.run = offloads<256>, .offloads = true}}};
}
