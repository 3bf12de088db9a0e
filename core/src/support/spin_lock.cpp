#include <weft/ext/spin_lock.hpp>

#include <algorithm>
#include <thread>
#include <utility>

#include <weft/detail/tuning.hpp>

#include "support/host.hpp"

namespace weft {

constexpr int spins = 32;

// The holder may have been preempted, and sleeping is the only sure way to let it run.
void detail::back_off(int attempt) noexcept {
  if (attempt < spins) {
    for (int i = 0; i < tuning::longest_pause; ++i) cpu_relax();
  } else if (attempt < 2 * spins || simulation != nullptr) {
    yield_thread();
  } else {
    std::this_thread::sleep_for(std::chrono::microseconds(50));
  }
}

// Threads that meet at many objects by chance should try again at once. Those that keep meeting at one are
// faster if each in turn has a run of operations with the line in its cache.
void ext::pause_for_other_thread(const void* object, int attempt) noexcept {
  using detail::tuning::longest_pause;
  static constinit thread_local const void* last = nullptr;
  static constinit thread_local int repeats = 0;
  if (attempt == 0)
    repeats = std::exchange(last, object) == object ? std::min(repeats + 1, longest_pause) : 0;
  const bool hot = repeats >= detail::tuning::collisions_at_hot_object;
  const int pauses = hot || attempt >= 5 ? longest_pause : 2 << attempt;
  for (int i = 0; i < pauses; ++i) detail::cpu_relax();
}

void ext::SpinLock::lock_contended() noexcept {
  for (int attempt = 0;; ++attempt) {
    attempt < spins ? pause_for_other_thread(this, attempt) : detail::back_off(attempt);
    if (!held_.load(std::memory_order_relaxed) && !held_.exchange(true, std::memory_order_acquire)) return;
  }
}

}  // namespace weft
