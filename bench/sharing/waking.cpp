// Scenarios in which loops sleep and are woken, or all use one thing.
#include <chrono>
#include <thread>
#include <vector>

#include <weft/actor/pool.hpp>
#include <weft/channel.hpp>
#include <weft/offload.hpp>
#include <weft/runtime.hpp>

#include "scenarios.hpp"

namespace {

/// Runs `work` with the index of each loop, on that loop, and waits for all.
void on_each_loop(weft::ext::FunctionRef<void(std::size_t)> work) {
  std::vector<weft::Task<>> tasks;
  tasks.reserve(weft::this_loop::count());
  for (std::size_t loop = 0; loop < weft::this_loop::count(); ++loop)
    tasks.push_back(weft::spawn_on(loop, [work, loop] { work(loop); }));
  for (weft::Task<>& task : tasks) std::move(task).get();
}

struct Add {};
struct Read {};

struct Counter {
  std::size_t count = 0;
  void handle(Add /*message*/) { ++count; }
  std::size_t handle(Read /*message*/) const { return count; }
};

/// A timer wakes each loop again and again, and it calls `operation`. The pause makes loops take turns, as
/// they would on cores of their own.
std::size_t after_each_sleep(weft::ext::FunctionRef<void()> operation) {
  constexpr std::size_t sleeps = 100;
  measure_warm([&] {
    on_each_loop([&](std::size_t /*loop*/) {
      for (std::size_t i = 0; i < sleeps; ++i) {
        weft::sleep_for(std::chrono::milliseconds(5));
        operation();
      }
    });
  });
  return sleeps * weft::this_loop::count();
}

std::size_t timer() {
  return after_each_sleep([] {});
}

/// A task wakes one on the next loop, so that one token goes round all loops.
std::size_t wake() {
  const std::size_t loops = weft::this_loop::count();
  const std::size_t laps = 6400 / loops;
  const std::vector<weft::Channel<int>> channels(loops);
  measure_warm([&] {
    on_each_loop([&](std::size_t loop) {
      for (std::size_t lap = 0; lap < laps; ++lap) {
        if (loop != 0) channels[loop].receive();
        channels[(loop + 1) % loops].send(0);
        if (loop == 0) channels[loop].receive();
      }
    });
  });
  return laps * loops;
}

/// Plain threads send to an actor each, and pause so that the message finds it idle.
std::size_t thread_send() {
  constexpr std::size_t threads = 4;
  constexpr std::size_t sends = 1000;
  std::vector<weft::ActorRef<Counter>> counters(threads);
  for (auto& counter : counters) counter = weft::spawn_actor<Counter>();
  const auto send_all = [](const weft::ActorRef<Counter>& counter) {
    for (std::size_t i = 0; i < sends; ++i) {
      counter.send(Add{});
      std::this_thread::sleep_for(std::chrono::microseconds(500));
    }
  };
  measure_warm([&] {
    weft::blocking([&] {
      std::vector<std::jthread> senders;
      senders.reserve(threads);
      for (const auto& counter : counters) senders.emplace_back(send_all, counter);
    });
  });
  return threads * sends;
}

/// Every loop asks one pool, which has a worker for each loop and takes them in turn.
std::size_t pool_ask() {
  const auto pool = weft::spawn_pool<Counter>({});
  return after_each_sleep([&] { pool.ask(Read{}); });
}

std::size_t pool_send() {
  const auto pool = weft::spawn_pool<Counter>({});
  return after_each_sleep([&] { pool.send(Add{}); });
}

}  // namespace

Scenarios waking_scenarios() {
  return {{"timer", timer},
          {"wake", wake},
          {"thread-send", thread_send},
          {"pool-ask", pool_ask},
          {"pool-send", pool_send}};
}
