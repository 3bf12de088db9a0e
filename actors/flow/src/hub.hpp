#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <exception>
#include <optional>
#include <vector>

#include <weft/ext/list.hpp>
#include <weft/ext/spin_lock.hpp>
#include <weft/flow/detail/bell.hpp>
#include <weft/flow/detail/hub.hpp>
#include <weft/semaphore.hpp>

namespace weft::flow::detail {

/// One stream and its listeners, on any threads. An item goes to all of them under one lock, so they see one
/// order and a cancelled `publish` has reached none. Destroying an item may run users' code, and is never
/// done under it.
class Hub {
 public:
  /// A listener's buffer, from joining until it is destroyed.
  class Seat : public ext::Link<> {
   public:
    Seat(Hub& hub, const Listener& listener);
    ~Seat();

    /// Returns as a body does.
    bool drain();

   private:
    friend class Hub;

    struct Entry {
      SharedItem item;
      std::uint64_t gap = 0;  ///< How many items were dropped just before it.
    };

    bool full() const noexcept { return entries_.size() + in_hand_ >= listener_.options.capacity; }
    bool holds_up() const noexcept { return listener_.options.overflow == Overflow::wait && full(); }
    void offer(const SharedItem& item, std::vector<SharedItem>& dropped);
    /// Moves the oldest entries into `handful`. False if there are none and the stream goes on.
    bool try_take(std::vector<Entry>& handful);

    Hub& hub_;
    const Listener& listener_;
    const void* const reader_;
    Bell arrival_;  ///< Rung under the hub's lock, like all that follows.
    std::deque<Entry> entries_;
    std::uint64_t gap_ = 0;    ///< Dropped since the last entry.
    std::size_t in_hand_ = 0;  ///< The entries of the last handful but its first, which still take up room.
    bool overflowed_ = false;
  };

  explicit Hub(std::size_t replay) : replay_(replay) {}

  bool publish(const SharedItem& item);
  bool try_publish(const SharedItem& item) { return offer(item) == Offer::taken; }

  /// Ends the stream, with a failure unless `error` is null. Only the first call counts.
  void close(std::exception_ptr error) noexcept;

  /// How the stream has ended, if it has.
  std::optional<std::exception_ptr> outcome() noexcept;

  std::size_t subscribers() noexcept;
  void wait_for_subscribers(std::size_t count);

 private:
  enum class Offer : std::uint8_t { taken, ended, full, held_up_by_caller };

  struct Watcher : ext::Link<> {
    Bell bell;
  };

  Offer offer(const SharedItem& item);
  /// What `offer` would answer. Under the lock.
  Offer forecast() noexcept;
  bool has_seat(const void* reader) noexcept;
  /// Waits until `condition`, which is called under the lock, holds.
  void watch(ext::FunctionRef<bool()> condition);
  /// A seat has come, gone or found room, or the stream has ended. Under the lock.
  void changed() noexcept;

  const std::size_t replay_;
  Semaphore turn_{1};   ///< Publishers queue here, so that only the first is woken for room.
  ext::SpinLock lock_;  ///< Guards all that follows.
  ext::List<Seat> seats_;
  std::size_t seat_count_ = 0;
  ext::List<Watcher> watchers_;
  std::deque<SharedItem> history_;
  std::optional<std::exception_ptr> outcome_;
};

}  // namespace weft::flow::detail
