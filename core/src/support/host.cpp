#include "support/host.hpp"

#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <random>
#include <stdexcept>
#include <system_error>
#include <utility>

#include <weft/ext/real_io.hpp>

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

void ext::require_real_io(std::string_view operation, std::string_view subject) {
  if (detail::simulation == nullptr) [[likely]]
    return;
  std::string text = "a simulation cannot do real I/O: ";
  text.append(operation);
  if (!subject.empty()) text.append(" ").append(subject);
  throw std::logic_error(text);
}

namespace detail {

[[gnu::tls_model("initial-exec")]] constinit thread_local Local local;
[[gnu::tls_model("initial-exec")]] constinit thread_local Simulation* simulation = nullptr;

std::uint64_t random_word() noexcept {
  if (simulation != nullptr) return simulation->choose(UINT64_MAX);
  thread_local std::mt19937_64 random(ext::random_seed());
  return random();
}

bool has_crashed() noexcept { return simulation != nullptr && simulation->crashed(); }

void record_event(ext::FunctionRef<std::string()> text) {
  if (simulation != nullptr) simulation->record(simulation->host(), text());
}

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

void sleep_thread(std::chrono::nanoseconds length) noexcept {
  if (simulation != nullptr) return simulation->interleave();
  std::this_thread::sleep_for(length);
}

void back_off_for(std::chrono::nanoseconds length, ext::FunctionRef<bool()> done) noexcept {
  if (simulation != nullptr) return;
  const TimePoint end = now() + length;
  for (int attempt = 0; now() < end && !done(); ++attempt) back_off(attempt);
}

std::size_t plain_thread_number() noexcept {
  if (simulation != nullptr) return 0;
  static constinit std::atomic<std::size_t> threads{0};
  thread_local const std::size_t number = threads.fetch_add(1, std::memory_order_relaxed);
  return number;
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
