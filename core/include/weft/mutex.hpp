#pragma once

#include <mutex>  // IWYU pragma: export

#include <weft/detail/permits.hpp>

namespace weft {

/// A lock that may be held across waits, for `std::lock_guard` and `std::unique_lock`. It is not recursive.
/// Any thread may lock it, and any may unlock it. If one task is to lock and another to unlock, use a
/// `Semaphore`.
///
/// Waiters get it in order. While the oldest is waking up, `try_lock` and callers on other threads may go
/// first; if it then finds the lock taken, it is next whatever happens.
class Mutex {
 public:
  /// Waits for the lock. If it throws `Cancelled`, the caller does not hold it. Throws
  /// `std::logic_error` if the caller has locked it already.
  void lock() { permits_.acquire(1, detail::Permits::Grant::wake_to_retry, detail::Caller::current()); }

  /// Never waits.
  [[nodiscard]] bool try_lock() noexcept { return permits_.try_acquire(1, detail::Caller::current()); }

  /// Throws `std::logic_error` if it is not locked. Never waits.
  void unlock() {
    if (!permits_.release(1, 0, 0)) [[unlikely]]
      detail::throw_misuse("unlock of a Mutex that is not locked");
  }

 private:
  detail::Permits permits_{1};
};

}  // namespace weft
