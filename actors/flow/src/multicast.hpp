#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <exception>
#include <list>
#include <optional>
#include <vector>

#include <weft/ext/biased_lock.hpp>
#include <weft/ext/list.hpp>
#include <weft/ext/notify.hpp>
#include <weft/flow/detail/multicast.hpp>
#include <weft/flow/detail/producer_group.hpp>
#include <weft/mutex.hpp>

#include "word_queue.hpp"

namespace weft::flow::detail {

/// One stream and its subscribers, on any threads. An item goes to all subscribers under one lock, so they
/// see one order, and a cancelled `publish` has reached none of them. Destroying an item may run users' code,
/// so no item is destroyed under the lock.
///
/// While every buffer has room and no subscriber is asleep, publishing only appends the item to a short
/// list of *staged* items. Whoever next needs the buffers copies that list into all of them first.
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

    /// Items that were dropped.
    struct Gap {
      std::uint64_t before;  ///< The position of the entry that follows them.
      std::uint64_t count;
    };

    /// Entries that the subscriber has taken.
    struct Batch {
      static constexpr std::size_t most = 64;
      std::array<ItemWord, most> words;
      std::size_t size = 0;
      std::uint64_t gap = 0;  ///< How many items were dropped just before them.
      bool boxed = false;
    };

    std::size_t room() const noexcept {
      const std::size_t capacity = subscriber_.options.capacity;
      return capacity - std::min(entries_.size() + batched_, capacity);
    }
    bool full() const noexcept { return room() == 0; }
    bool blocks_publisher() const noexcept {
      return subscriber_.options.overflow == Overflow::wait && full();
    }
    void offer(const SharedItem& item, std::vector<ext::Ref<ext::Counted>>& dropped);
    /// Moves the oldest entries into `batch`. False if there are none and the stream goes on.
    bool try_take(Batch& batch);
    /// Returns as a sink does.
    bool deliver(const Batch& batch) const;

    Multicast& multicast_;
    const HotSubscriber& subscriber_;
    const weft::detail::Caller reader_ = weft::detail::Caller::current();
    ext::AtomicNotify arrival_;   ///< This and all that follows are written under the multicast's lock.
    WordQueue entries_;           ///< Each holds a reference to its box, if the items are boxed.
    std::uint64_t position_ = 0;  ///< Of the first entry.
    std::list<Gap> gaps_;
    std::size_t batched_ = 0;  ///< Entries of the last batch that still count as buffered: all but its first.
    bool overflowed_ = false;
  };

  explicit Multicast(std::size_t replay) : replay_(replay) {}

  /// The caller, or its source, calls `checkpoint`.
  bool publish(const SharedItem& item) { return try_stage(item) || offer_or_wait(item); }
  bool try_publish(const SharedItem& item) { return try_stage(item) || offer(item) == Offer::taken; }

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

  bool try_stage(const SharedItem& item) noexcept {
    const ext::BiasedGuard guard(lock_);
    if (staged_count_ == staging_limit_) return false;
    staged_[staged_count_++] = item.share(queue_count_);
    return true;
  }
  /// Moves the staged items into the buffers. Under the lock, as is the next.
  void distribute() noexcept;
  /// The same, and the next item is not staged.
  void end_staging() noexcept;
  bool offer_or_wait(const SharedItem& item);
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
  Mutex publishers_;      ///< Publishers queue here, so that only the first is woken for room.
  ext::BiasedLock lock_;  ///< Guards all that follows.
  bool boxed_ = false;    ///< The same for all items, and known from the first.
  std::size_t staged_count_ = 0;
  std::size_t staging_limit_ = 0;  ///< No buffer has less room than this.
  std::array<ItemWord, 256> staged_;
  ext::List<Queue> queues_;
  std::size_t queue_count_ = 0;
  ext::List<ChangeWaiter> waiters_;
  std::deque<SharedItem> history_;
  std::optional<std::exception_ptr> outcome_;
};

}  // namespace weft::flow::detail
