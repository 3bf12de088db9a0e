// How every synchronisation primitive queues its callers.
//
// A call that has to wait is a `Wait`, with a `Place` in one queue or, for `select`, in several. Its end is
// settled by one compare-and-swap, the claim. Either a server wins it for one of the places, hands over
// the result and wakes the caller, or the caller wins it, being cancelled or out of time, and has had no
// effect.
//
// A caller that was served, rather than called, never touches the primitive again, and a server wakes only
// after it has unlocked. A caller that is giving up does take the lock once more, so `abandon` lets it
// finish. That is why a primitive may be destroyed as soon as its callers have been served.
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
  called,     ///< It may succeed now, and the caller is to try again.
  abandoned,  ///< The primitive was destroyed under its caller.
};

class Wait;

/// A caller's place in a queue. It is under the primitive's lock until it is claimed, and then the server's
/// until the wake.
struct Place : ext::Link<Place> {
  Wait* wait = nullptr;
  void* item = nullptr;        ///< The item to send, the room to receive one in, or the caller of a `Once`.
  std::ptrdiff_t permits = 0;  ///< For a semaphore: how many are wanted.
  Outcome outcome = Outcome::none;
  bool overtaken = false;  ///< It was called in vain, so it joins at the front.
};

class Wait {
 public:
  explicit Wait(Awaited awaited) noexcept : waiter_(awaited) {}

  /// True for the first claim only. It publishes nothing: the lock carries the request to the server, and
  /// the wake carries the result back. For its ordering, see `HolderWait`.
  bool claim() noexcept { return !claimed_.exchange(true); }
  bool claimed() const noexcept { return claimed_.load(); }

  /// Waits for a server. If cancellation or the deadline wins the claim, calls `leave`, which takes the
  /// places out of their queues, and throws `Cancelled` or returns false. A wait that has no deadline may
  /// come with an `ext::KnownWait`.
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
  std::atomic<bool> claimed_{false};
};

/// Claimed places, which it wakes in order when it goes. Declare it before the lock's guard.
class Wakeups {
 public:
  Wakeups() = default;
  Wakeups(const Wakeups&) = delete;
  Wakeups& operator=(const Wakeups&) = delete;
  ~Wakeups() {
    while (Place* place = places_.pop_front()) place->wait->wake();
  }

  void add(Place& place, Outcome outcome) noexcept {
    place.outcome = outcome;
    places_.push_back(place);
  }

 private:
  ext::List<Place, Place> places_;
};

/// Throws `std::logic_error`.
[[noreturn]] void throw_misuse(const char* text);
[[noreturn]] void throw_abandoned();

/// `checkpoint`, except that a caller for whom `parks()` holds does not yield first. Until it is in the
/// queue, it would miss a signal, and the primitive would not know of it.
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
  bool empty() const noexcept { return places_.empty(); }
  const Place& first() const noexcept { return places_.front(); }

  void join(Place& place, Wait& wait) noexcept {
    place.wait = &wait;
    place.overtaken ? places_.push_front(place) : places_.push_back(place);
  }

  /// For every place that has joined and has not been served.
  void leave(Place& place) noexcept {
    if (!place.unlink()) --passed_over_;
  }

  /// Claims and removes the first caller that is still waiting. Null if there is none, or if it wants more
  /// than `permits`.
  Place* claim_first(std::ptrdiff_t permits = 0) noexcept {
    while (!empty() && places_.front().permits <= permits) {
      Place* place = places_.pop_front();
      if (place->wait->claim()) return place;
      ++passed_over_;
    }
    return nullptr;
  }

  void claim_all(Wakeups& wakeups, Outcome outcome) noexcept;

  /// Joins, calls `unlock`, which must release `lock`, and waits. A caller that gives up leaves, and then
  /// calls `left(wakeups)` under the lock. Gives `Outcome::none` at the deadline. Throws `Cancelled`.
  template <class Unlock, class Left, class... Known>
  Outcome wait(Awaited awaited, Place& place, BiasedLock& lock, TimePoint deadline, Unlock&& unlock,
               Left&& left, Known&... known) {
    Wait wait(awaited);
    join(place, wait);
    unlock();
    wait.park(
        deadline,
        [&] {
          Wakeups wakeups;
          const Guard guard(lock);
          leave(place);
          left(wakeups);
        },
        known...);
    if (place.outcome == Outcome::abandoned) [[unlikely]]
      throw_abandoned();
    return place.outcome;
  }

  /// The same, for a caller whose leaving lets nobody else through. `guard` holds `lock`.
  Outcome wait(Awaited awaited, Place& place, BiasedLock& lock, TimePoint deadline, Guard& guard) {
    return wait(awaited, place, lock, deadline, [&] { guard.unlock(); }, [](Wakeups&) {});
  }

  /// For the primitive's destructor, without the lock. Makes the remaining callers throw, and returns once no
  /// other thread will touch the queue or the lock.
  void abandon(BiasedLock& lock) noexcept;

 private:
  ext::List<Place, Place> places_;
  std::size_t passed_over_ = 0;  ///< Places that were removed after a lost claim, and have yet to `leave`.
};

}  // namespace weft::detail
