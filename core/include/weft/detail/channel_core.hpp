#pragma once

#include <cstddef>

#include <weft/detail/item_queue.hpp>
#include <weft/detail/wait_queue.hpp>
#include <weft/ext/ref.hpp>

namespace weft::detail {

/// What is left to do for a claimed caller once the lock is released. Declare it before the lock's guard.
struct Handover {
  Handover() = default;
  Handover(const Handover&) = delete;
  Handover& operator=(const Handover&) = delete;
  ~Handover() {
    if (peer == nullptr) return;
    if (move != nullptr) move(room, item);
    peer->outcome = Outcome::done;
    peer->wait->wake();
  }

  WaitEntry* peer = nullptr;
  decltype(ItemType::move) move = nullptr;  ///< Null if the item has moved already.
  void* room = nullptr;
  void* item = nullptr;
};

/// All of a channel that does not depend on its type. An `item` is moved from only if it is sent, and a
/// `room` is raw memory that is filled only if something is received. Any thread.
///
/// Receivers wait only while the buffer is empty, and senders only while it is full: whoever changes that
/// serves the oldest of them before unlocking. So nobody overtakes a waiter.
class ChannelCore final : public ext::Counted {
 public:
  ChannelCore(const ItemType& type, std::size_t capacity) noexcept
      : buffer_(type, capacity), capacity_(capacity) {}
  ~ChannelCore() override;

  /// `Type` is the channel's item type. As a constant, it lets these two inline the move into or out of the
  /// buffer.
  template <const ItemType& Type>
  bool send(void* item) {
    if (checkpoint_due()) [[unlikely]]
      return after_checkpoint(Side::sender, item);
    Guard guard = enter(Side::sender);
    if (closed_ || !receivers_.empty() || buffer_.size() == capacity_) return send_or_wait(item, guard);
    buffer_.reserve();
    buffer_.push(item, Type);
    return true;
  }

  template <const ItemType& Type>
  bool receive(void* room) {
    if (checkpoint_due()) [[unlikely]]
      return after_checkpoint(Side::receiver, room);
    Guard guard = enter(Side::receiver);
    if (buffer_.size() == 0 || !senders_.empty()) return receive_or_wait(room, guard);
    buffer_.pop(room, Type);
    return true;
  }

  bool try_send(void* item);
  bool try_receive(void* room);
  void close() noexcept;
  /// Waits for `close`, and takes nothing.
  void wait_until_closed();

  bool closed() const noexcept;
  std::size_t size() const noexcept;
  std::size_t capacity() const noexcept { return capacity_; }

 private:
  friend class Selection;

  /// Under the lock. Each has no effect if it gives `Outcome::none` or throws `std::bad_alloc`.
  Outcome put(void* item, Handover& handover) {
    if (closed_) [[unlikely]]
      return Outcome::closed;
    if (WaitEntry* receiver = receivers_.claim_first())
      return meet(*receiver, receiver->item, item, handover);
    if (buffer_.size() == capacity_) return Outcome::none;
    buffer_.reserve();
    buffer_.push(item, buffer_.type());
    return Outcome::done;
  }

  Outcome take(void* room, Handover& handover) {
    if (buffer_.size() == 0) {
      if (WaitEntry* sender = senders_.claim_first()) return meet(*sender, room, sender->item, handover);
      return closed_ ? Outcome::closed : Outcome::none;
    }
    if (!senders_.empty()) [[unlikely]] {
      buffer_.reserve();
      handover.peer = senders_.claim_first();
      if (handover.peer != nullptr) buffer_.push(handover.peer->item, buffer_.type());
    }
    buffer_.pop(room, buffer_.type());
    return Outcome::done;
  }

  Outcome meet(WaitEntry& peer, void* room, void* item, Handover& handover) const noexcept {
    handover.peer = &peer;
    handover.move = buffer_.type().move;
    handover.room = room;
    handover.item = item;
    return Outcome::done;
  }

  enum class Side : bool { sender, receiver };

  /// A thread that backs off gives the other side a run of operations with the channel in its own cache. A
  /// sender with little room or a receiver with few items cannot use such a run, so the side with more to do
  /// retries sooner.
  Guard enter(Side side) noexcept {
    return Guard(lock_, [=, this] { return (buffer_.size() > capacity_ / 2) == (side == Side::receiver); });
  }

  bool after_checkpoint(Side side, void* item);

  /// Each unlocks `guard`, unless it throws.
  bool send_or_wait(void* item, Guard& guard);
  bool receive_or_wait(void* room, Guard& guard);
  bool conclude(Outcome outcome, WaitQueue& queue, const char* what, void* item, Guard& guard,
                ext::Ref<ChannelCore> keep);

  mutable BiasedLock lock_;  ///< Guards all that is not const.
  bool closed_ = false;
  ItemQueue buffer_;
  const std::size_t capacity_;
  WaitQueue senders_;
  WaitQueue receivers_;
  WaitQueue close_waiters_;  ///< Those who wait for `close` alone.
};

}  // namespace weft::detail
