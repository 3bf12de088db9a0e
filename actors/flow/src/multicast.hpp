#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <exception>
#include <optional>
#include <vector>

#include <weft/ext/list.hpp>
#include <weft/ext/notify.hpp>
#include <weft/ext/spin_lock.hpp>
#include <weft/flow/detail/multicast.hpp>
#include <weft/flow/detail/producer_group.hpp>
#include <weft/mutex.hpp>

namespace weft::flow::detail {

/// One stream and its subscribers, on any threads. An item goes to all subscribers under one lock, so they
/// see one order, and a cancelled `publish` has reached none of them. Destroying an item may run users' code,
/// so no item is destroyed under the lock.
class Multicast {
 public:
  /// One subscriber's buffer. The subscriber takes part in the stream for as long as this object lives.
  class Queue : public ext::Link<> {
   public:
    Queue(Multicast& multicast, const HotSubscriber& subscriber);
    ~Queue();

    /// Passes the items to the subscriber's sink, and returns as a body does. `producers` are the only tasks
    /// that publish, or null if anyone may.
    bool drain(ProducerGroup* producers = nullptr);

   private:
    friend class Multicast;

    struct Entry {
      SharedItem item;
      std::uint64_t gap = 0;  ///< How many items were dropped just before it.
    };

    bool full() const noexcept { return entries_.size() + batched_ >= subscriber_.options.capacity; }
    bool blocks_publisher() const noexcept {
      return subscriber_.options.overflow == Overflow::wait && full();
    }
    void offer(const SharedItem& item, std::vector<SharedItem>& dropped);
    /// Moves the oldest entries into `batch`. False if there are none and the stream goes on.
    bool try_take(std::vector<Entry>& batch);

    Multicast& multicast_;
    const HotSubscriber& subscriber_;
    const weft::detail::Caller reader_ = weft::detail::Caller::current();
    ext::AtomicNotify arrival_;  ///< This and all that follows are written under the multicast's lock.
    std::deque<Entry> entries_;
    std::uint64_t gap_ = 0;    ///< Dropped since the last entry.
    std::size_t batched_ = 0;  ///< Entries of the last batch that still count as buffered: all but its first.
    bool overflowed_ = false;
  };

  explicit Multicast(std::size_t replay) : replay_(replay) {}

  bool publish(const SharedItem& item);
  bool try_publish(const SharedItem& item) { return offer(item) == Offer::taken; }

  /// Ends the stream, with a failure unless `error` is null. Only the first call counts.
  void close(std::exception_ptr error) noexcept;

  /// How the stream has ended, if it has.
  std::optional<std::exception_ptr> outcome() noexcept;

  std::size_t subscribers() noexcept;
  void wait_for_subscribers(std::size_t count);

 private:
  enum class Offer : std::uint8_t { taken, ended, full, blocked_by_caller };

  struct ChangeWaiter : ext::Link<> {
    ext::AtomicNotify wake_up;
  };

  Offer offer(const SharedItem& item);
  /// What `offer` would return. Under the lock.
  Offer check_room() noexcept;
  bool caller_is_subscriber() noexcept;
  /// Waits until `offer` returns something other than `full`.
  Offer wait_and_offer(const SharedItem& item);
  /// Waits until `condition`, which is called under the lock, holds.
  void wait_until(ext::FunctionRef<bool()> condition, ext::KnownWait* known = nullptr);
  /// Wakes the callers of `wait_until`: a subscriber has come, gone or found room, or the stream has ended.
  /// Under the lock.
  void notify_change() noexcept;

  const std::size_t replay_;
  Mutex publishers_;    ///< Publishers queue here, so that only the first is woken for room.
  ext::SpinLock lock_;  ///< Guards all that follows.
  ext::List<Queue> queues_;
  std::size_t queue_count_ = 0;
  ext::List<ChangeWaiter> waiters_;
  std::deque<SharedItem> history_;
  std::optional<std::exception_ptr> outcome_;
};

}  // namespace weft::flow::detail
