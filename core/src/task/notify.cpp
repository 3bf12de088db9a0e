#include <weft/ext/notify.hpp>

#include <weft/ext/known_wait.hpp>

namespace weft::ext {

bool Notify::wait(Awaited awaited, TimePoint deadline) {
  struct NoLock {
    static void lock() noexcept {}
    static void unlock() noexcept {}
  } no_lock;
  return wait(no_lock, awaited, deadline);
}

bool AtomicNotify::wait(Awaited awaited, FunctionRef<bool()> condition, TimePoint deadline,
                        KnownWait* known) {
  checkpoint();
  const auto withdraw = [this] { return waiter_.exchange(nullptr) != nullptr; };
  while (!condition()) {
    Waiter waiter(awaited);
    waiter_.store(&waiter);
    if (condition()) {
      if (!withdraw()) waiter.park_shielded();
    } else if (known != nullptr && deadline == never) {
      known->park(waiter, withdraw);
    } else if (!waiter.park_until(deadline, withdraw)) {
      return condition();
    }
  }
  return true;
}

void AtomicNotify::wake() noexcept {
  if (Waiter* waiter = waiter_.exchange(nullptr)) waiter->wake();
}

}  // namespace weft::ext
