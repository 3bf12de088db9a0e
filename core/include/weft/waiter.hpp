#pragma once

#include <atomic>
#include <cstdint>

#include <weft/ext/loop.hpp>
#include <weft/ext/run_context.hpp>
#include <weft/time.hpp>

namespace weft {

namespace ext {
class KnownWait;
}

namespace detail {

/// Spends one unit of the budget. If true, the caller must call `checkpoint_slow`.
[[gnu::always_inline]] inline bool checkpoint_due() noexcept {
  if (--local.budget < local.budget_floor.load(std::memory_order_relaxed)) [[unlikely]]
    return true;
  if (local.run_context == nullptr) [[unlikely]]
    return false;
  return __builtin_expect(local.run_context->interrupted(), false);
}

}  // namespace detail

/// The first call in every function that may wait, before it takes any effect. Throws `Cancelled` if the
/// caller is cancelled, and yields if the caller's budget is gone. Call it in a long computation too.
inline void checkpoint() {
  if (detail::checkpoint_due()) [[unlikely]]
    detail::checkpoint_slow();
}

/// What `dump` says that a parked caller waits for.
struct Awaited {
  const char* what = "a wake-up";  ///< It must outlive the wait.
  const void* object = nullptr;    ///< Never dereferenced. If it is the id of other work, that is named.
};

/// The one way to wait. Make a waiter on the stack, publish it where the other side will find it, and park:
///
///     checkpoint();
///     Waiter waiter;
///     { std::lock_guard lock(mutex); waiting = &waiter; }
///     waiter.park([&] { std::lock_guard lock(mutex); return std::exchange(waiting, nullptr) != nullptr; });
///
/// The other side takes the waiter out, hands over its result, and calls `wake`. If cancellation or a timeout
/// comes first, `withdraw` is called on the waiting stack. `withdraw` returns true if it took the waiter
/// back, so that no wake will come. `withdraw` returns false if the other side has the waiter or cannot be
/// stopped at once; the wait then goes on until the wake, and succeeds. So an operation has either happened
/// or not.
///
/// A waiter is for one wait. On a thread that is no loop, parking blocks the thread.
class Waiter : ext::Runnable {
 public:
  Waiter() noexcept : Waiter(Awaited{}) {}
  explicit Waiter(Awaited awaited) noexcept
      : Runnable(nullptr), loop_(ext::current_loop()), awaited_(awaited) {}

  /// Ends the wait, even one that has not begun. Once, from any thread; never waits. The waiter, and whatever
  /// its owner destroys on waking, may be gone as soon as this is called.
  void wake() noexcept;

  /// Waits for `wake`. Throws `Cancelled`, or `std::system_error` if there is no stack left to wait with.
  template <class Withdraw>
  void park(Withdraw&& withdraw) {
    if (!suspend()) [[unlikely]]
      give_up(withdraw());
  }

  /// As `park`, but returns false if the deadline came first and `withdraw` succeeded.
  template <class Withdraw>
  [[nodiscard]] bool park_until(TimePoint deadline, Withdraw&& withdraw) {
    return suspend_until(deadline) || give_up(withdraw());
  }

  /// Waits for `wake`, whatever happens.
  void park_shielded() noexcept;

 private:
  friend class ext::KnownWait;
  friend class ext::Loop;
  friend class ext::RunContext;
  friend class detail::DumpBuilder;
  friend class detail::WaitGraph;

  enum class Reason : std::uint8_t { cancelled, expired, forbidden, no_stack };

  /// True if woken; else `reason_` says why not.
  bool suspend() noexcept;
  bool suspend_until(TimePoint deadline) noexcept;
  bool block_thread(TimePoint deadline) noexcept;
  void sleep_thread(TimePoint deadline, std::uint32_t awaited) noexcept;
  void signal_thread(std::uint32_t bit) noexcept;
  void await_in_place() noexcept;
  bool give_up(bool withdrawn);
  void interrupt(Reason reason) noexcept;
  /// Ends the wait as a deadline would. On its loop, or on any thread if it has none.
  void expire() noexcept;
  bool is_woken() const noexcept;
  void wake_here() noexcept;

  ext::Loop* const loop_;
  detail::Fiber* fiber_ = nullptr;  ///< Set from parking until it is made ready. Its loop only.
  /// On a loop, only that loop touches this: other threads go through its inbox. Off a loop it is a futex.
  std::atomic<std::uint32_t> signal_{0};
  Reason reason_ = Reason::cancelled;
  mutable bool logged_ = false;  ///< It has been logged as a long wait.
  const Awaited awaited_;
};

}  // namespace weft
