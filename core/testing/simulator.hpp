#pragma once

#include <cstdint>
#include <functional>
#include <list>
#include <random>
#include <string>
#include <vector>

#include <weft/testing.hpp>

#include "fiber/fiber.hpp"
#include "support/host.hpp"

namespace weft::detail {

/// Threads as fibers of the calling thread, a clock that jumps, and a seed that decides who runs.
class Simulator final : public Simulation {
 public:
  explicit Simulator(const testing::SimOptions& options);
  Simulator(const Simulator&) = delete;
  Simulator& operator=(const Simulator&) = delete;
  ~Simulator();

  /// Runs the threads until all have ended, and returns null; or returns why they will not. It may be called
  /// again, with the limits counted afresh.
  const char* run() noexcept;

  std::uint64_t seed() const noexcept { return options_.seed; }

  TimePoint now() const noexcept override { return now_; }
  void wait(const Futex& word, TimePoint deadline) noexcept override;
  void wake(const Futex& word) noexcept override;
  void start_thread(std::function<void()> body) override;
  void interleave() noexcept override;
  std::uint64_t choose(std::uint64_t bound) noexcept override { return random_() % bound; }
  int shorten(int usual) noexcept override;

 private:
  struct Thread;

  void resume(Thread& thread) noexcept;
  void suspend() noexcept;

  const testing::SimOptions options_;
  std::mt19937_64 random_;
  /// These odds differ with the seed, since some faults need long runs of one thread and others need short
  /// ones.
  const std::uint64_t switch_odds_;
  const std::uint64_t shorten_odds_;
  TimePoint now_{std::chrono::hours(1)};
  std::uint64_t steps_left_ = 0;
  std::uint64_t steps_since_idle_ = 0;
  std::list<Thread> threads_;
  Thread* running_ = nullptr;
  Fiber home_;
};

}  // namespace weft::detail
