#include <weft/ext/spin_lock.hpp>

#include <thread>

#include "support/host.hpp"

namespace weft {

// A long back-off lets the holder make several passes while the line is in its cache. The holder may also
// have been preempted, and sleeping is the only sure way to let it run.
void detail::back_off(int attempt) noexcept {
  constexpr int pauses = 64;
  constexpr int spins = 32;
  if (attempt < spins) {
    for (int i = 0; i < pauses; ++i) cpu_relax();
  } else if (attempt < 2 * spins || simulation != nullptr) {
    yield_thread();
  } else {
    std::this_thread::sleep_for(std::chrono::microseconds(50));
  }
}

void ext::pause_for_other_thread(int attempt) noexcept {
  for (int pauses = 8 << 2 * attempt; pauses > 0; --pauses) detail::cpu_relax();
}

void ext::SpinLock::lock_contended() noexcept {
  for (int attempt = 0;; ++attempt) {
    detail::back_off(attempt);
    if (!held_.load(std::memory_order_relaxed) && !held_.exchange(true, std::memory_order_acquire)) return;
  }
}

}  // namespace weft
