// Waiting until notified. Both types here are one pointer wide, keep their `Waiter` on the waiting stack, and
// allocate nothing. Neither remembers a notification that nobody was waiting for, so always wait for a
// condition. A wait throws what `Waiter::park` throws.
#pragma once

#include <atomic>
#include <utility>

#include <weft/ext/at_exit.hpp>
#include <weft/ext/function_ref.hpp>
#include <weft/time.hpp>
#include <weft/waiter.hpp>

namespace weft::detail {

struct NotifyNode {
  explicit NotifyNode(Awaited awaited) noexcept : waiter(awaited) {}

  Waiter waiter;
  NotifyNode* previous = nullptr;  ///< Null once it has been notified.
  NotifyNode* next = nullptr;      ///< In the ring of a `Notify`, and then in a `WakeList`.
};

}  // namespace weft::detail

namespace weft::ext {

/// Waiters that were notified under a lock, and are woken in order when the list is destroyed. Declare it
/// before the lock's guard.
class WakeList {
 public:
  WakeList() = default;
  WakeList(WakeList&& other) noexcept : first_(std::exchange(other.first_, nullptr)), last_(other.last_) {}
  ~WakeList() {
    while (first_ != nullptr) std::exchange(first_, first_->next)->waiter.wake();
  }

 private:
  friend class Notify;

  detail::NotifyNode* first_ = nullptr;
  detail::NotifyNode* last_ = nullptr;
};

/// Any number of waiters, in order of arrival. It has no lock of its own: use it on one loop only, or always
/// under one lock.
///
///     checkpoint();
///     while (!has_room()) room.wait({"room in the buffer"});
///
/// A waiter that has been notified does not touch the `Notify` again.
class Notify {
 public:
  Notify() = default;
  Notify(const Notify&) = delete;
  Notify& operator=(const Notify&) = delete;

  bool has_waiters() const noexcept { return first_ != nullptr; }

  /// Waits for a notification. False if the deadline came first.
  bool wait(Awaited awaited, TimePoint deadline = never);

  /// The same for a caller that holds `lock`, which is released for the wait and held again afterwards, also
  /// if the wait throws.
  template <class Lock>
  bool wait(Lock& lock, Awaited awaited, TimePoint deadline = never) {
    detail::NotifyNode node(awaited);
    add(node);
    lock.unlock();
    const AtExit relock([&] { lock.lock(); });
    const auto withdraw = [&] {
      lock.lock();
      const bool queued = node.previous != nullptr;
      if (queued) remove(node);
      lock.unlock();
      return queued;
    };
    if (deadline != never) return node.waiter.park_until(deadline, withdraw);
    node.waiter.park(withdraw);
    return true;
  }

  // None of these waits.

  void notify_one() noexcept {
    if (has_waiters()) remove(*first_).waiter.wake();
  }
  void notify_all() noexcept {
    while (has_waiters()) notify_one();
  }

  /// For use under a lock: waking another thread may take a system call, so that is left to `woken`.
  void notify_all(WakeList& woken) noexcept {
    while (has_waiters()) {
      detail::NotifyNode& node = remove(*first_);
      (woken.first_ == nullptr ? woken.first_ : woken.last_->next) = &node;
      woken.last_ = &node;
    }
  }

 private:
  void add(detail::NotifyNode& node) noexcept {
    if (first_ == nullptr) first_ = node.previous = &node;
    node.previous = first_->previous;
    node.next = first_;
    node.previous->next = &node;
    first_->previous = &node;
  }

  detail::NotifyNode& remove(detail::NotifyNode& node) noexcept {
    if (first_ == &node) first_ = node.next != &node ? node.next : nullptr;
    node.previous->next = node.next;
    node.next->previous = node.previous;
    node.previous = node.next = nullptr;
    return node;
  }

  detail::NotifyNode* first_ = nullptr;
};

/// One waiter at a time, which any thread may notify without a lock.
///
/// The waiter registers and then tests its condition. The other side changes the condition and then looks for
/// a waiter. At least one of them sees the other, provided that the condition is written and read with
/// `seq_cst` or under a lock. The object must outlive every call of `notify`.
class AtomicNotify {
 public:
  /// Calls `checkpoint`, and waits until `condition` holds. False if the deadline came first. A wait without
  /// a deadline may come with `known`, which tells the deadlock detector whom it waits for.
  bool wait(Awaited awaited, FunctionRef<bool()> condition, TimePoint deadline = never,
            KnownWait* known = nullptr);

  /// One load if nobody waits. Never waits.
  void notify() noexcept {
    if (waiter_.load() != nullptr) [[unlikely]]
      wake();
  }

 private:
  void wake() noexcept;

  std::atomic<Waiter*> waiter_{nullptr};  ///< Whoever exchanges it for null decides how the wait ends.
};

}  // namespace weft::ext
