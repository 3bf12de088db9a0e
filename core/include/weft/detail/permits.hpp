#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <limits>

#include <weft/detail/holders.hpp>
#include <weft/detail/wait_queue.hpp>

namespace weft::detail {

/// The count of permits under `Semaphore`, `Mutex` and `SharedMutex`. Waiters are served in order. No caller
/// overtakes a waiter, however few permits it wants, except as `Grant::wake_to_retry` says. Any thread.
class Permits {
 public:
  static constexpr std::ptrdiff_t most = std::numeric_limits<std::ptrdiff_t>::max();

  /// What happens to the first waiter once there are enough permits.
  enum class Grant : std::uint8_t {
    hand_over,  ///< It is given the permits, and then woken.
    /// For a waiter that wants all the permits. It is woken, and takes them itself. Until it runs,
    /// `try_acquire` and other threads may take them first. If that happens, the next permits are handed over
    /// to it. Always handing a lock to a sleeping waiter would cost a wake-up for each use once a queue has
    /// formed, and would make `std::lock` of two locks spin for ever.
    wake_to_retry,
  };

  explicit Permits(std::ptrdiff_t count) noexcept : available_(count) {}
  ~Permits();

  /// Whether other callers may hold the lock at the same time. A semaphore names no caller, and so needs no
  /// record of several.
  enum class Hold : std::uint8_t { alone, shared };

  /// A lock names its `caller`. One that holds it already gets `std::logic_error` in place of waiting.
  template <Hold How = Hold::alone>
  void acquire(std::ptrdiff_t count, Grant grant = Grant::hand_over, Caller caller = {}) {
    checkpoint_unless([=, this] { return would_wait(count); });
    Guard guard(lock_);
    if (woken_here() || !take<How>(count, caller)) [[unlikely]]
      wait_for(count, grant, caller, guard);
  }

  template <Hold How = Hold::alone>
  bool try_acquire(std::ptrdiff_t count, Caller caller = {}) noexcept {
    const Guard guard(lock_);
    return take<How>(count, caller);
  }

  /// False, with no effect, unless between `low` and `high` are available beforehand.
  template <Hold How = Hold::alone>
  bool release(std::ptrdiff_t count, std::ptrdiff_t low, std::ptrdiff_t high, Caller caller = {}) noexcept {
    Guard guard(lock_);
    if (available_ < low || available_ > high) [[unlikely]]
      return false;
    available_ += count;
    How == Hold::shared ? holders_.remove(caller) : holders_.set_only({});
    if (!waiting_.empty() && woken_ == nullptr) [[unlikely]]
      serve_and_unlock(guard);
    return true;
  }

  std::ptrdiff_t available() const noexcept {
    const Guard guard(lock_);
    return available_;
  }

 private:
  struct Request : WaitEntry {
    Grant grant = Grant::hand_over;
    Caller caller;
    const ext::Loop* loop = local.loop;
    /// The destructor ran between the wake and the retry. It publishes nothing.
    std::atomic<bool> abandoned{false};
  };

  class LockWait;

  /// Tasks of one loop never overtake each other: a switch is cheap, and their order stays predictable.
  bool woken_here() const noexcept {
    return woken_ != nullptr && woken_on_ != nullptr && woken_on_ == local.loop;
  }

  bool can_take(std::ptrdiff_t count) const noexcept {
    return available_ >= count && (waiting_.empty() || woken_ != nullptr);
  }

  template <Hold How>
  bool take(std::ptrdiff_t count, Caller caller) noexcept {
    if (!can_take(count)) return false;
    available_ -= count;
    How == Hold::shared ? holders_.add(caller) : holders_.set_only(caller);
    return true;
  }

  void give(std::ptrdiff_t count, Caller caller) noexcept {
    available_ -= count;
    if (caller) holders_.add(caller);
  }

  bool would_wait(std::ptrdiff_t count) const noexcept;
  void wait_for(std::ptrdiff_t count, Grant grant, Caller caller, Guard& guard);
  Outcome queue(Request& request, Guard& guard);
  void serve(Wakeups& wakeups) noexcept;
  void serve_and_unlock(Guard& guard) noexcept;

  mutable BiasedLock lock_;  ///< Guards the rest.
  /// The waiter that has been woken to retry and has yet to run. No other is served until it has.
  Request* woken_ = nullptr;
  const ext::Loop* woken_on_ = nullptr;  ///< As in `woken_`, but off the stack of another thread.
  std::ptrdiff_t available_;
  Holders holders_;
  WaitQueue waiting_;
};

}  // namespace weft::detail
