#include <weft/detail/wait_queue.hpp>

#include <limits>
#include <stdexcept>
#include <thread>

namespace weft::detail {

void throw_misuse(const char* text) { throw std::logic_error(text); }

void throw_abandoned() {
  throw_misuse("a channel or other synchronisation primitive was destroyed during a wait for it");
}

void WaitQueue::claim_all(Wakeups& wakeups, Outcome outcome) noexcept {
  while (Place* place = claim_first(std::numeric_limits<std::ptrdiff_t>::max())) wakeups.add(*place, outcome);
}

void WaitQueue::abandon(BiasedLock& lock) noexcept {
  Wakeups wakeups;
  while (true) {
    {
      const Guard guard(lock);
      claim_all(wakeups, Outcome::abandoned);
      if (passed_over_ == 0) return;
    }
    // Such a caller is on another thread, a few instructions from the lock: nothing suspends it between its
    // claim and its `leave`. The exception is a `select`, which keeps its channels alive.
    std::this_thread::yield();
  }
}

}  // namespace weft::detail
