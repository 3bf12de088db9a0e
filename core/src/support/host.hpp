// All that the core asks of the machine: time, threads and randomness. A simulation stands in for it, and the
// rest of the core reaches a simulation only through this header.
#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <thread>

#include <weft/detail/local.hpp>
#include <weft/ext/function_ref.hpp>
#include <weft/ext/simulation.hpp>
#include <weft/time.hpp>

namespace weft::detail {

using Futex = std::atomic<std::uint32_t>;

class Simulation : public ext::Simulation {
 public:
  static constexpr TimePoint start{std::chrono::hours(1)};

  virtual TimePoint now() const noexcept = 0;
  virtual void start_thread(std::function<void()> body) = 0;

  /// Lets other threads run. The caller holds no lock.
  virtual void interleave() noexcept = 0;

  // The clock stands still while a loop works, so the simulation sets the lengths of slices, in operations.

  /// Begins a slice of the calling loop, and says which work it is for.
  virtual Priority begin_slice(bool has_normal, bool has_background) noexcept = 0;
  /// Interleaves, and returns the budget of the loop's next dispatch.
  virtual int begin_dispatch() noexcept = 0;
  virtual bool slice_is_over(std::int64_t spent) const noexcept = 0;

 protected:
  Simulation() = default;
  ~Simulation() = default;
};

/// Null on a thread that is not simulating.
[[gnu::tls_model("initial-exec")]] extern constinit thread_local Simulation* simulation;

/// Whether threads are the kernel's: they run at the same time, and can be watched and fenced.
inline bool real_threads() noexcept { return simulation == nullptr; }

/// Marks a point where it matters that another thread may overtake the caller, which holds no lock.
inline void interleave() noexcept {
  if (simulation != nullptr) [[unlikely]]
    simulation->interleave();
}

/// A number under `bound`, for a choice that only needs to be fair.
inline std::size_t draw(std::size_t bound) noexcept {
  if (simulation != nullptr) [[unlikely]]
    return simulation->choose(bound);
  thread_local std::uint64_t state = 1;
  state = state * 6364136223846793005U + 1442695040888963407U;
  return ((state >> 32) * bound) >> 32;
}

/// For an id, which must differ from those of other processes and is no secret.
std::uint64_t random_word() noexcept;

/// Whether the caller's machine has crashed, so that what it reports as it unwinds must be dropped.
bool has_crashed() noexcept;

/// Adds a line to a simulation's event log. A real machine has none, and does not call `text`.
void record_event(ext::FunctionRef<std::string()> text);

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

/// The same for at least `length`, so that a thread which was preempted is sure to run.
void sleep_thread(std::chrono::nanoseconds length) noexcept;

/// A small number for a thread that is no loop, to spread such threads over stripes.
std::size_t plain_thread_number() noexcept;

/// The CPU that the caller is on, or -1 if that is unknown or it is simulated.
int current_cpu() noexcept;

/// Waits a moment for another thread to leave a short section, and longer as the attempts add up.
void back_off(int attempt) noexcept;

/// Backs off until `done()` or for `length`, while no other code runs on the caller's thread. Simulated
/// threads share one, so there it returns at once.
void back_off_for(std::chrono::nanoseconds length, ext::FunctionRef<bool()> done) noexcept;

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
