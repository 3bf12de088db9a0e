// bench-crossing CORE CORE prints the seconds that a cache line takes to cross from one core to the other.
//
// Two pinned threads hand a flag back and forth for a few milliseconds. The figure is the median of many
// short batches, so a thread that is preempted now and then does not change it.
#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdlib>
#include <iostream>
#include <string>
#include <system_error>
#include <thread>
#include <vector>

namespace {

using Clock = std::chrono::steady_clock;

constexpr std::size_t batches = 300;
constexpr int round_trips = 32;
/// On a busy machine the threads seldom run at the same time, and there are fewer batches.
constexpr std::chrono::milliseconds time_limit{100};

enum class State { ping, pong, over };

struct alignas(128) Line {
  std::atomic<State> state = State::pong;
};

void pin(pthread_t thread, const std::string& core) {
  cpu_set_t cores{};
  CPU_SET(std::stoul(core), &cores);
  if (const int error = pthread_setaffinity_np(thread, sizeof cores, &cores)) {
    std::cerr << "cannot run on core " << core << ": " << std::generic_category().message(error) << '\n';
    std::_Exit(1);
  }
}

void answer(Line& line) {
  for (State seen{}; (seen = line.state.load(std::memory_order_relaxed)) != State::over;) {
    if (seen == State::ping) line.state.store(State::pong, std::memory_order_relaxed);
  }
}

Clock::duration time_batch(Line& line) {
  const auto start = Clock::now();
  for (int i = 0; i < round_trips; ++i) {
    line.state.store(State::ping, std::memory_order_relaxed);
    while (line.state.load(std::memory_order_relaxed) != State::pong) {
    }
  }
  return Clock::now() - start;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3 || std::stoul(argv[1]) == std::stoul(argv[2])) {
    std::cerr << "usage: bench-crossing CORE OTHER_CORE\n";
    return 2;
  }
  Line line;
  std::thread other(answer, std::ref(line));
  pin(other.native_handle(), argv[2]);
  pin(pthread_self(), argv[1]);
  time_batch(line);  // Waits for the other thread to start.

  std::vector<std::chrono::duration<double>> times;
  const auto deadline = Clock::now() + time_limit;
  do {
    times.emplace_back(time_batch(line));
  } while (times.size() < batches && Clock::now() < deadline);
  line.state.store(State::over, std::memory_order_relaxed);
  other.join();

  std::ranges::sort(times);
  std::cout << times[times.size() / 2].count() / (2 * round_trips) << '\n';
}
