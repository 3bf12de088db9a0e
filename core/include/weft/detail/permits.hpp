#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>

#include <weft/detail/wait_queue.hpp>

namespace weft::detail {

/// The count of permits under `Semaphore`, `Mutex` and `SharedMutex`. Waiters are served in order,
/// and nobody overtakes one, however little they want, except as `Grant::call` says. Any thread.
class Permits {
 public:
  static constexpr std::ptrdiff_t most = std::numeric_limits<std::ptrdiff_t>::max();

  /// What happens when a waiter's turn comes.
  enum class Grant : std::uint8_t {
    hand,  ///< The permits are its own before it runs.
    /// For a caller that wants all there are. It is woken to fetch them. Until it runs, `try_acquire` and
    /// other threads may take them; if it finds them gone, it is handed the next. Handing a lock to a sleeper
    /// costs a wake-up for each use once a queue has formed, and makes `std::lock` of two locks spin for
    /// ever.
    call,
  };

  explicit Permits(std::ptrdiff_t count) noexcept : available_(count) {}
  ~Permits() { waiting_.abandon(lock_); }

  void acquire(std::ptrdiff_t count, Grant grant = Grant::hand) {
    checkpoint();
    Guard guard(lock_);
    if (called_here() || !take(count)) [[unlikely]]
      wait_for(count, grant, guard);
  }

  bool try_acquire(std::ptrdiff_t count) noexcept {
    const Guard guard(lock_);
    return take(count);
  }

  /// False, with no effect, unless between `low` and `high` are available beforehand.
  bool release(std::ptrdiff_t count, std::ptrdiff_t low, std::ptrdiff_t high) noexcept {
    Guard guard(lock_);
    if (available_ < low || available_ > high) [[unlikely]]
      return false;
    available_ += count;
    if (!waiting_.empty() && !calling_) [[unlikely]]
      serve_and_unlock(guard);
    return true;
  }

  std::ptrdiff_t available() const noexcept {
    const Guard guard(lock_);
    return available_;
  }

 private:
  struct Request;

  /// Tasks of one loop take turns strictly: a switch is cheap, and their order stays predictable.
  bool called_here() const noexcept { return calling_ && called_on_ != nullptr && called_on_ == local.loop; }

  bool take(std::ptrdiff_t count) noexcept {
    if (available_ < count || (!waiting_.empty() && !calling_)) return false;
    available_ -= count;
    return true;
  }

  void wait_for(std::ptrdiff_t count, Grant grant, Guard& guard);
  Outcome queue(Request& request, Guard& guard);
  void serve(Wakeups& wakeups) noexcept;
  void serve_and_unlock(Guard& guard) noexcept;

  mutable BiasedLock lock_;  ///< Guards the rest.
  bool calling_ = false;     ///< A waiter has been called and has yet to run. The others wait for that.
  const ext::Loop* called_on_ = nullptr;
  std::ptrdiff_t available_;
  WaitQueue waiting_;
};

}  // namespace weft::detail
