#include "support/host.hpp"

#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <utility>

#include <weft/detail/local.hpp>

namespace weft {

TimePoint now() noexcept {
  return detail::simulation == nullptr ? std::chrono::steady_clock::now() : detail::simulation->now();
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
