#include "support/host.hpp"

#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>
#include <utility>

namespace weft {

TimePoint now() noexcept {
  return detail::simulation == nullptr ? std::chrono::steady_clock::now() : detail::simulation->now();
}

ext::Simulation* ext::simulation() noexcept { return detail::simulation; }

std::chrono::system_clock::time_point ext::wall_clock() noexcept {
  using namespace std::chrono;
  if (detail::simulation == nullptr) return system_clock::now();
  return sys_days(year(2030) / January / 1) + (now() - detail::Simulation::start);
}

std::uint64_t ext::random_seed() {
  if (detail::simulation != nullptr) return detail::simulation->choose(UINT64_MAX);
  std::uint64_t seed = 0;
  if (getentropy(&seed, sizeof seed) != 0)
    throw std::system_error(errno, std::system_category(), "getentropy");
  return seed;
}

namespace detail {

[[gnu::tls_model("initial-exec")]] constinit thread_local Local local;
[[gnu::tls_model("initial-exec")]] constinit thread_local Simulation* simulation = nullptr;

void futex_wait(const Futex& word, std::uint32_t expected, TimePoint deadline) noexcept {
  if (simulation != nullptr) {
    if (word.load(std::memory_order_relaxed) == expected) simulation->wait(word, deadline);
    return;
  }
  const auto seconds = std::chrono::floor<std::chrono::seconds>(deadline.time_since_epoch());
  const timespec until{seconds.count(), (deadline.time_since_epoch() - seconds).count()};
  syscall(SYS_futex, &word, FUTEX_WAIT_BITSET_PRIVATE, expected, deadline == never ? nullptr : &until,
          nullptr, FUTEX_BITSET_MATCH_ANY);
}

void futex_wake(const Futex& word) noexcept {
  if (simulation != nullptr) return simulation->wake(word);
  syscall(SYS_futex, &word, FUTEX_WAKE_PRIVATE, 1);
}

void yield_thread() noexcept {
  if (simulation != nullptr) return simulation->interleave();
  std::this_thread::yield();
}

int current_cpu() noexcept { return simulation != nullptr ? -1 : sched_getcpu(); }

Thread::Thread(const char* name, std::function<void()> body) {
  if (simulation == nullptr) {
    thread_ = std::thread([name, body = std::move(body)] {
      pthread_setname_np(pthread_self(), name);
      body();
    });
    return;
  }
  simulation->start_thread([this, body = std::move(body)] {
    body();
    simulation_ended_ = 1;
    futex_wake(simulation_ended_);
  });
}

Thread::~Thread() {
  if (thread_.joinable()) {
    thread_.join();
  } else {
    while (simulation_ended_ == 0) futex_wait(simulation_ended_, 0, never);
  }
}

}  // namespace detail
}  // namespace weft
