#include <weft/detail/wait_queue.hpp>

#include <limits>
#include <stdexcept>
#include <thread>

#include "support/host.hpp"
#include "sync/holder_wait.hpp"

namespace weft::detail {

void throw_misuse(const char* text) { throw std::logic_error(text); }

void throw_abandoned() {
  throw_misuse("a channel or other synchronisation primitive was destroyed during a wait for it");
}

void WaitQueue::claim_all(Wakeups& wakeups, Outcome outcome) noexcept {
  while (WaitEntry* entry = claim_first(std::numeric_limits<std::ptrdiff_t>::max()))
    wakeups.add(*entry, outcome);
}

void WaitQueue::abandon(BiasedLock& lock) noexcept {
  Wakeups wakeups;
  while (true) {
    {
      const Guard guard(lock);
      claim_all(wakeups, Outcome::abandoned);
      if (skipped_ == 0) break;
    }
    // Such a caller is on another thread, a few instructions from the lock: nothing suspends it between its
    // claim and its `leave`. The exception is a `select`, which keeps its channels alive.
    std::this_thread::yield();
  }
  for (int attempt = 0; HolderWait::searched.load() == &lock; ++attempt) back_off(attempt);
}

void HolderWait::find_parties(ext::Parties& parties) noexcept {
  parties.remedy = ext::Parties::Remedy::fail_lock;
  searched.store(&lock_);
  if (!entry_.wait->claimed()) {
    const Guard guard(lock_);
    if (!entry_.wait->claimed()) add_holders(parties);
  }
  searched.store(nullptr);
}

}  // namespace weft::detail
