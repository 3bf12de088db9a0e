#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <limits>

#include <weft/detail/caller.hpp>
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
  ~Permits();

  /// A lock names its `caller`. One that would wait for what it was the last to take, with nothing released
  /// since, gets `std::logic_error`.
  void acquire(std::ptrdiff_t count, Grant grant = Grant::hand, Caller caller = {}) {
    checkpoint_unless([=, this] { return would_wait(count); });
    Guard guard(lock_);
    if (called_here() || !take(count, caller)) [[unlikely]]
      wait_for(count, grant, caller, guard);
  }

  bool try_acquire(std::ptrdiff_t count, Caller caller = {}) noexcept {
    const Guard guard(lock_);
    return take(count, caller);
  }

  /// False, with no effect, unless between `low` and `high` are available beforehand.
  bool release(std::ptrdiff_t count, std::ptrdiff_t low, std::ptrdiff_t high) noexcept {
    Guard guard(lock_);
    if (available_ < low || available_ > high) [[unlikely]]
      return false;
    available_ += count;
    taker_ = {};
    if (!waiting_.empty() && called_ == nullptr) [[unlikely]]
      serve_and_unlock(guard);
    return true;
  }

  std::ptrdiff_t available() const noexcept {
    const Guard guard(lock_);
    return available_;
  }

 private:
  struct Request : Place {
    Grant grant = Grant::hand;
    Caller caller;
    const ext::Loop* loop = local.loop;
    /// The destructor came between the call and the fetch. It publishes nothing.
    std::atomic<bool> stranded{false};
  };

  /// Tasks of one loop take turns strictly: a switch is cheap, and their order stays predictable.
  bool called_here() const noexcept {
    return called_ != nullptr && called_on_ != nullptr && called_on_ == local.loop;
  }

  bool can_take(std::ptrdiff_t count) const noexcept {
    return available_ >= count && (waiting_.empty() || called_ != nullptr);
  }

  bool take(std::ptrdiff_t count, Caller caller) noexcept {
    if (!can_take(count)) return false;
    give(count, caller);
    return true;
  }

  void give(std::ptrdiff_t count, Caller caller) noexcept {
    available_ -= count;
    taker_ = caller;
  }

  bool would_wait(std::ptrdiff_t count) const noexcept;
  void wait_for(std::ptrdiff_t count, Grant grant, Caller caller, Guard& guard);
  Outcome queue(Request& request, Guard& guard);
  void serve(Wakeups& wakeups) noexcept;
  void serve_and_unlock(Guard& guard) noexcept;

  mutable BiasedLock lock_;  ///< Guards the rest.
  /// A waiter that has been called and has yet to run. The others wait for that.
  Request* called_ = nullptr;
  const ext::Loop* called_on_ = nullptr;  ///< As in `called_`, but off the stack of another thread.
  std::ptrdiff_t available_;
  Caller taker_;
  WaitQueue waiting_;
};

}  // namespace weft::detail
