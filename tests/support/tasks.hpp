// Small parts for tests of tasks.
#pragma once

#include <atomic>
#include <chrono>
#include <stdexcept>
#include <utility>

#include <weft/cancel.hpp>
#include <weft/task.hpp>

#include "support/harness.hpp"

namespace weft::test {

/// Parks until it is cancelled, without keeping the runtime alive.
inline void wait_for_ever() { sleep_until(never); }

[[noreturn]] inline void fail_with(const char* text) { throw std::runtime_error(text); }

/// A task that returns `value` after `delay`.
template <class T>
Task<T> value_after(Delay delay, T value) {
  return spawn([delay, held = std::move(value)]() mutable {
    sleep_for(delay);
    return std::move(held);
  });
}

/// A task that throws after `delay`.
template <class T = int>
Task<T> failure_after(Delay delay, const char* text) {
  return spawn([delay, text]() -> T {
    sleep_for(delay);
    fail_with(text);
  });
}

/// Whole milliseconds since it was made, on the runtime's clock.
class Stopwatch {
 public:
  long ms() const { return std::chrono::floor<std::chrono::milliseconds>(now() - start_).count(); }

 private:
  TimePoint start_ = now();
};

/// In a simulation: lets a seeded amount pass, from nothing to a few yields or milliseconds, so that events
/// collide.
inline void dawdle() {
  if (testing::random(2) == 0) sleep_for(std::chrono::milliseconds(testing::random(3)));
  for (auto yields = testing::random(3); yields > 0; --yields) yield();
}

/// In a simulation: a seeded loop index.
inline std::size_t some_loop() { return testing::random(ext::loop_count(*ext::current_loop())); }

/// A move-only payload that counts how many are alive.
class Token {
 public:
  explicit Token(std::atomic<int>& alive) noexcept : alive_(&alive) { ++alive; }
  Token(Token&& other) noexcept : alive_(std::exchange(other.alive_, nullptr)) {}
  ~Token() {
    if (alive_ != nullptr) --*alive_;
  }

  bool held() const noexcept { return alive_ != nullptr; }

 private:
  std::atomic<int>* alive_;
};

/// Expects that `step`, repeated a million times, leaves the memory of the process as it was. Sanitizers keep
/// what is freed, so under them it is only repeated, and less often.
inline void expect_flat_memory(ext::FunctionRef<void()> step) {
  for (int i = 0; i < 2'000; ++i) step();
  if (sanitized) return;
  const std::size_t before = resident_bytes();
  for (int i = 0; i < 1'000'000; ++i) step();
  EXPECT_LT(resident_bytes(), before + (std::size_t{4} << 20));
}

}  // namespace weft::test
