#pragma once

#include <atomic>

#include <weft/detail/wait_queue.hpp>
#include <weft/time.hpp>

namespace weft {

/// A flag to wait for. Whoever sees it set also sees what was written before `set`. Any thread.
class Event {
 public:
  ~Event() { waiting_.abandon(lock_); }

  /// Sets the flag and ends every present wait, even if `reset` follows at once. Never waits.
  void set() noexcept;

  /// Clears the flag. Never waits.
  void reset() noexcept;

  /// Acquire, paired with the release in `set`.
  bool is_set() const noexcept { return set_.load(std::memory_order_acquire); }

  /// Waits until the flag is set. Cancelling the caller leaves the event alone.
  void wait() { static_cast<void>(wait_until(never)); }

  /// As `wait`, but false if time runs out first.
  [[nodiscard]] bool wait_until(TimePoint deadline);
  [[nodiscard]] bool wait_for(Delay limit) { return wait_until(limit.from_now()); }

 private:
  detail::BiasedLock lock_;  ///< Guards the queue, and writes to the flag.
  std::atomic<bool> set_{false};
  detail::WaitQueue waiting_;
};

}  // namespace weft
