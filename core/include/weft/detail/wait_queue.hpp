// How every synchronisation primitive queues its callers.
//
// A call that has to wait is a `QueuedWait`. It has a `WaitEntry` in one queue or, for `select`, in several.
// One atomic exchange, the *claim*, decides how the wait ends. Either a *server*, such as a sender or an
// `unlock`, wins the claim for one of the entries, hands over the result and wakes the caller. Or the caller
// wins the claim, because it is cancelled or out of time, and its call has had no effect.
//
// A caller that is woken with its result never touches the primitive again, and a server wakes it only after
// unlocking. A caller that gives up does take the lock once more, and `abandon` waits for that. So a
// primitive may be destroyed as soon as its callers have been served.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

#include <weft/ext/biased_lock.hpp>
#include <weft/ext/list.hpp>
#include <weft/time.hpp>
#include <weft/waiter.hpp>

namespace weft::detail {

using ext::BiasedLock;
using Guard = ext::BiasedGuard;

enum class Outcome : std::uint8_t {
  none,       ///< Nothing has happened.
  done,       ///< The operation has taken effect.
  closed,     ///< It never will: the channel is closed, or the `Once` is done.
  retry,      ///< It may succeed now, and the caller is to try again.
  abandoned,  ///< The primitive was destroyed under its caller.
};

class QueuedWait;

/// A caller's entry in a queue. The primitive's lock guards it until it is claimed. It then belongs to the
/// server until the wake.
struct WaitEntry : ext::Link<WaitEntry> {
  QueuedWait* wait = nullptr;
  void* item = nullptr;        ///< The item to send, the room to receive one in, or the caller of a `Once`.
  std::ptrdiff_t permits = 0;  ///< For a semaphore: how many are wanted.
  Outcome outcome = Outcome::none;
  bool overtaken = false;  ///< Its retry failed, so it joins at the front.
};

class QueuedWait {
 public:
  /// `home` is the caller's loop if the wait is in one queue and is no `ext::KnownWait`, and else null.
  explicit QueuedWait(Awaited awaited, const ext::Loop* home = nullptr) noexcept
      : waiter_(awaited), home_(home) {}

  /// True for the first claim only. It publishes nothing: the lock carries the request to the server, and
  /// the wake carries the result back. For its ordering, see `HolderWait`.
  bool claim() noexcept { return !claimed_.exchange(true); }
  bool claimed() const noexcept { return claimed_.load(); }

  /// `claim`, for a server that holds the queue's lock. On the wait's home loop it needs no atomic exchange:
  /// the lock keeps other servers out, and the caller cannot run meanwhile.
  bool claim_to_serve() noexcept {
    if (home_ == nullptr || home_ != local.loop) return claim();
    if (claimed_.load(std::memory_order_relaxed)) return false;
    claimed_.store(true, std::memory_order_relaxed);
    return true;
  }

  /// Waits for a server. If cancellation or the deadline wins the claim, it calls `leave`, which takes the
  /// entries out of their queues, and then throws `Cancelled` or returns false. A wait that has no deadline
  /// may come with an `ext::KnownWait`.
  template <class Leave, class... Known>
  bool park(TimePoint deadline, Leave&& leave, Known&... known) {
    const auto withdraw = [&] {
      if (!claim()) return false;
      leave();
      return true;
    };
    if (deadline != never) return waiter_.park_until(deadline, withdraw);
    if constexpr (sizeof...(Known) == 0) waiter_.park(withdraw);
    (known.park(waiter_, withdraw), ...);
    return true;
  }

  void wake() noexcept { waiter_.wake(); }

 private:
  Waiter waiter_;
  const ext::Loop* const home_;
  std::atomic<bool> claimed_{false};
};

/// Claimed entries, whose callers are woken in order when this list is destroyed. Declare it before the
/// lock's guard.
class Wakeups {
 public:
  Wakeups() = default;
  Wakeups(const Wakeups&) = delete;
  Wakeups& operator=(const Wakeups&) = delete;
  ~Wakeups() {
    while (WaitEntry* entry = entries_.pop_front()) entry->wait->wake();
  }

  void add(WaitEntry& entry, Outcome outcome) noexcept {
    entry.outcome = outcome;
    entries_.push_back(entry);
  }

 private:
  ext::List<WaitEntry, WaitEntry> entries_;
};

/// Throws `std::logic_error`.
[[noreturn]] void throw_misuse(const char* text);
[[noreturn]] void throw_abandoned();

/// As `checkpoint`, but a caller that is about to park, as `parks()` says, does not yield first. During that
/// yield it would be in no queue, and could miss a notification.
template <class Parks>
void checkpoint_unless(Parks parks) {
  if (!checkpoint_due()) [[likely]]
    return;
  const bool only_yields =
      local.loop != nullptr && (local.run_context == nullptr || !local.run_context->interrupted());
  if (!only_yields || !parks()) checkpoint_slow();
}

/// Callers in order of arrival. All of it is under the primitive's lock, except where noted.
class WaitQueue {
 public:
  bool empty() const noexcept { return entries_.empty(); }
  const WaitEntry& first() const noexcept { return entries_.front(); }

  void join(WaitEntry& entry, QueuedWait& wait) noexcept {
    entry.wait = &wait;
    entry.overtaken ? entries_.push_front(entry) : entries_.push_back(entry);
  }

  /// For every entry that has joined and has not been served.
  void leave(WaitEntry& entry) noexcept {
    if (!entry.unlink()) --skipped_;
  }

  /// Claims and removes the first caller that is still waiting. Null if there is none, or if it wants more
  /// than `permits`.
  WaitEntry* claim_first(std::ptrdiff_t permits = 0) noexcept {
    while (!empty() && entries_.front().permits <= permits) {
      WaitEntry* entry = entries_.pop_front();
      if (entry->wait->claim_to_serve()) return entry;
      ++skipped_;
    }
    return nullptr;
  }

  void claim_all(Wakeups& wakeups, Outcome outcome) noexcept;

  /// Joins, calls `unlock`, which must release `lock`, and waits. A caller that gives up leaves, and then
  /// calls `left(wakeups)` under the lock. Gives `Outcome::none` at the deadline. Throws `Cancelled`.
  template <class Unlock, class Left, class... Known>
  Outcome wait(Awaited awaited, WaitEntry& entry, BiasedLock& lock, TimePoint deadline, Unlock&& unlock,
               Left&& left, Known&... known) {
    QueuedWait wait(awaited, sizeof...(Known) == 0 ? local.loop : nullptr);
    join(entry, wait);
    unlock();
    wait.park(
        deadline,
        [&] {
          Wakeups wakeups;
          const Guard guard(lock);
          leave(entry);
          left(wakeups);
        },
        known...);
    if (entry.outcome == Outcome::abandoned) [[unlikely]]
      throw_abandoned();
    return entry.outcome;
  }

  /// The same, for a caller whose leaving lets nobody else through. `guard` holds `lock`.
  Outcome wait(Awaited awaited, WaitEntry& entry, BiasedLock& lock, TimePoint deadline, Guard& guard) {
    return wait(awaited, entry, lock, deadline, [&] { guard.unlock(); }, [](Wakeups&) {});
  }

  /// For the primitive's destructor, without the lock. Makes the remaining callers throw, and returns once no
  /// other thread will touch the queue or the lock.
  void abandon(BiasedLock& lock) noexcept;

 private:
  ext::List<WaitEntry, WaitEntry> entries_;
  std::size_t skipped_ = 0;  ///< Entries removed after a lost claim, whose callers have yet to `leave`.
};

}  // namespace weft::detail
