#include <weft/ext/spin_lock.hpp>

#include <thread>

#include "support/host.hpp"

namespace weft::ext {

// A long back-off lets the holder make several passes while the line is in its cache. The holder may also
// have been preempted, and sleeping is the only sure way to let it run.
void SpinLock::lock_contended() noexcept {
  constexpr int pauses = 64;
  constexpr int spins = 32;
  for (int attempt = 0;; ++attempt) {
    if (attempt < spins) {
      for (int i = 0; i < pauses; ++i) detail::cpu_relax();
    } else if (attempt < 2 * spins || detail::simulation != nullptr) {
      detail::yield_thread();
    } else {
      std::this_thread::sleep_for(std::chrono::microseconds(50));
    }
    if (!held_.load(std::memory_order_relaxed) && !held_.exchange(true, std::memory_order_acquire)) return;
  }
}

}  // namespace weft::ext
