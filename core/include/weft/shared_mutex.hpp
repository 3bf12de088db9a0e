#pragma once

#include <mutex>         // IWYU pragma: export
#include <shared_mutex>  // IWYU pragma: export

#include <weft/detail/permits.hpp>

namespace weft {

/// A `Mutex` that readers may share, through `std::shared_lock`. Readers and writers wait in one queue, so
/// neither starves: a reader that comes after a waiting writer goes after it, even one that is reading
/// already. A writer can be overtaken only while it is waking up, as with `Mutex`.
class SharedMutex {
 public:
  /// Each waits for the lock. If it throws `Cancelled`, the caller does not hold it. Throws
  /// `std::logic_error` rather than wait for the caller itself, if that is the writer or one of the readers.
  void lock() { permits_.acquire(all, Grant::wake_to_retry, Caller::current()); }
  void lock_shared() { permits_.acquire<Hold::shared>(1, Grant::hand_over, Caller::current()); }

  /// Each fails if the caller would have to wait. Never waits.
  [[nodiscard]] bool try_lock() noexcept { return permits_.try_acquire(all, Caller::current()); }
  [[nodiscard]] bool try_lock_shared() noexcept {
    return permits_.try_acquire<Hold::shared>(1, Caller::current());
  }

  /// Each throws `std::logic_error` if the lock is not held in that way. Never waits.
  void unlock() {
    if (!permits_.release(all, 0, 0)) [[unlikely]]
      detail::throw_misuse("unlock of a SharedMutex that has no writer");
  }
  void unlock_shared() {
    if (!permits_.release<Hold::shared>(1, 1, all - 1, Caller::current())) [[unlikely]] {
      detail::throw_misuse("unlock_shared of a SharedMutex that has no reader");
    }
  }

 private:
  using Caller = detail::Caller;
  using Grant = detail::Permits::Grant;
  using Hold = detail::Permits::Hold;

  static constexpr std::ptrdiff_t all = detail::Permits::most;

  detail::Permits permits_{all};
};

}  // namespace weft
