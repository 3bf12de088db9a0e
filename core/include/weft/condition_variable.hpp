#pragma once

#include <weft/detail/wait_queue.hpp>
#include <weft/ext/function_ref.hpp>
#include <weft/mutex.hpp>
#include <weft/time.hpp>

namespace weft {

/// Waits for a change to what a lock protects. `Lock` is a `std::unique_lock` or a `std::shared_lock`, and
/// must be held; else a wait throws `std::logic_error`. Waiters are notified in order, and none wakes without
/// cause.
///
/// However a wait ends, also by `Cancelled`, the caller holds the lock again. A waiter that a notification
/// has reached returns normally, so cancellation and timeouts never swallow one. Any thread.
class ConditionVariable {
 public:
  ~ConditionVariable() { waiting_.abandon(lock_); }

  /// Each wakes only those that are waiting now. Never waits.
  void notify_one() noexcept;
  void notify_all() noexcept;

  /// Releases the lock and waits for a notification.
  template <class Lock>
  void wait(Lock& lock) {
    static_cast<void>(wait_until(lock, never));
  }

  /// Waits until `ready()`, which is called with the lock held.
  template <class Lock, class Predicate>
  void wait(Lock& lock, Predicate ready) {
    static_cast<void>(wait_until(lock, never, ready));
  }

  /// False if the deadline comes before a notification.
  template <class Lock>
  [[nodiscard]] bool wait_until(Lock& lock, TimePoint deadline) {
    require_held(lock.owns_lock());
    detail::checkpoint_unless([] { return true; });
    return park([&] { lock.unlock(); }, [&] { lock.lock(); }, deadline);
  }

  /// False if `ready()` is still false at the deadline.
  template <class Lock, class Predicate>
  [[nodiscard]] bool wait_until(Lock& lock, TimePoint deadline, Predicate ready) {
    require_held(lock.owns_lock());
    detail::checkpoint_unless([&] { return !ready(); });
    while (!ready()) {
      if (!wait_until(lock, deadline)) return ready();
    }
    return true;
  }

  template <class Lock>
  [[nodiscard]] bool wait_for(Lock& lock, Delay limit) {
    return wait_until(lock, limit.from_now());
  }

  template <class Lock, class Predicate>
  [[nodiscard]] bool wait_for(Lock& lock, Delay limit, Predicate ready) {
    return wait_until(lock, limit.from_now(), ready);
  }

 private:
  static void require_held(bool locked);
  bool park(ext::FunctionRef<void()> unlock, ext::FunctionRef<void()> relock, TimePoint deadline);

  detail::BiasedLock lock_;  ///< Guards the queue.
  detail::WaitQueue waiting_;
};

}  // namespace weft
