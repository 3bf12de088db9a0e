#include <weft/ext/spin_lock.hpp>

#include <algorithm>

#include <weft/detail/tuning.hpp>

#include "support/host.hpp"

namespace weft {

// The holder may have been preempted, and sleeping is the only sure way to let it run.
void detail::back_off(int attempt) noexcept {
  constexpr int spins = 32;
  if (attempt < spins) {
    ext::pause_for_other_thread(attempt);
  } else if (attempt < 2 * spins) {
    yield_thread();
  } else {
    sleep_thread(std::chrono::microseconds(50));
  }
}

void ext::pause_for_other_thread(int attempt) noexcept {
  for (int pauses = 2 << std::min(attempt, detail::tuning::pause_doublings); pauses > 0; --pauses)
    detail::cpu_relax();
}

void ext::SpinLock::lock_contended(int attempt) noexcept {
  for (;; ++attempt) {
    detail::back_off(attempt);
    if (!held_.load(std::memory_order_relaxed) && !held_.exchange(true, std::memory_order_acquire)) return;
  }
}

}  // namespace weft
