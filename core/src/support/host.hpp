// All that the core asks of the machine about time and threads. A simulation stands in for it.
#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>
#include <thread>

#include <weft/time.hpp>

namespace weft::detail {

using Futex = std::atomic<std::uint32_t>;

class Simulation {
 public:
  virtual TimePoint now() const noexcept = 0;
  virtual void wait(const Futex& word, TimePoint deadline) noexcept = 0;
  virtual void wake(const Futex& word) noexcept = 0;
  virtual void start_thread(std::function<void()> body) = 0;

  /// Lets other threads run. The caller holds no lock.
  virtual void interleave() noexcept = 0;

  /// A number under `bound`, drawn from the seed.
  virtual std::uint64_t choose(std::uint64_t bound) noexcept = 0;

  /// What to use in place of a budget or a slice that is normally `usual` long.
  virtual int shorten(int usual) noexcept = 0;

 protected:
  Simulation() = default;
  ~Simulation() = default;
};

/// Null on a thread that is not simulating.
[[gnu::tls_model("initial-exec")]] extern constinit thread_local Simulation* simulation;

/// Blocks while `word` is `expected`, until `deadline`. It may return early.
void futex_wait(const Futex& word, std::uint32_t expected, TimePoint deadline) noexcept;

/// Uses only the address, so the word may be gone.
void futex_wake(const Futex& word) noexcept;

inline void cpu_relax() noexcept {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#else
  asm volatile("yield");
#endif
}

/// Spins until `done()` or for `length`.
template <class Done>
void spin_for(std::chrono::nanoseconds length, Done done) noexcept {
  if (simulation != nullptr) return simulation->interleave();
  for (const TimePoint end = now() + length; !done() && now() < end;) cpu_relax();
}

/// Gives up the CPU to whichever thread the caller is spinning for.
void yield_thread() noexcept;

/// The CPU that the caller is on, or -1 if that is unknown or it is simulated.
int current_cpu() noexcept;

/// Waits a moment for another thread to leave a short section, and longer as the attempts add up.
void back_off(int attempt) noexcept;

/// A thread that is joined when it is destroyed.
class Thread {
 public:
  Thread(const char* name, std::function<void()> body);
  Thread(const Thread&) = delete;
  Thread& operator=(const Thread&) = delete;
  ~Thread();

 private:
  std::thread thread_;
  Futex simulation_ended_{0};
};

}  // namespace weft::detail
