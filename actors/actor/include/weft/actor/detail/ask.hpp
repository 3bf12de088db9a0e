#pragma once

#include <atomic>
#include <cstdint>
#include <exception>
#include <memory>

#include <weft/actor/detail/cell.hpp>
#include <weft/ext/pool.hpp>
#include <weft/ext/ref.hpp>
#include <weft/ext/slot.hpp>
#include <weft/ext/spin_lock.hpp>
#include <weft/waiter.hpp>

namespace weft::actor_detail {

/// A wait for an actor. See `waits.hpp`.
struct Wait {
  enum class Kind : std::uint8_t {
    room,
    ask,
    reply,  ///< For a `Reply` that its handler has put somewhere, so that anyone may yet answer.
    join,
    spawn,
  };

  Wait(Kind its_kind, ActorCell& target) noexcept : to(&target), kind(its_kind) {}

  /// Null once the wait is over. It is cleared before the target goes on to wait itself, and whoever acts on
  /// it has first taken the target's lock, so relaxed is enough. Another target is set under `lock` alone.
  std::atomic<ActorCell*> to;
  Kind kind;              ///< Under `lock`, as are the next two.
  bool given_up = false;  ///< It is about to end in `Deadlock`.
  bool searched = false;  ///< The wait graph has asked for `to`.
  ext::SpinLock lock;
  bool shielded = false;  ///< A kill does not end it. Set before it is published.
  /// For an ask: its message has been taken, or waits for room. Written under the target's lock.
  std::atomic<bool> posted{false};
};

/// A reference to an actor that has an ask to answer outside its mailbox. Its idle timeout does not stop it
/// meanwhile.
class OwedReply {
 public:
  OwedReply() = default;
  explicit OwedReply(ActorCell* actor) noexcept;
  OwedReply(const OwedReply&) = delete;
  OwedReply& operator=(const OwedReply&) = delete;
  ~OwedReply() {
    if (actor_) settle();
  }

  void swap(OwedReply& other) noexcept { std::swap(actor_, other.actor_); }
  explicit operator bool() const noexcept { return static_cast<bool>(actor_); }

 private:
  void settle() noexcept;

  ext::Ref<ActorCell> actor_;
};

/// Where the reply to one ask is put. It is not on the asker's stack, so a cancelled asker leaves at once.
/// The asker and each responder hold it, and the last of them deletes it.
class Ask : public Wait, public ext::Pooled {
 public:
  Ask(ActorCell& target, Waiter& its_waiter) noexcept : Wait(Kind::ask, target), waiter(&its_waiter) {}
  Ask(const Ask&) = delete;
  Ask& operator=(const Ask&) = delete;
  virtual ~Ask() = default;

  // For the asker.

  /// Waits for the reply of a message that is in the mailbox, and throws if that is an exception.
  void await(Waiter& its_waiter);
  /// False if the answer has come, or is on its way.
  bool withdraw() noexcept;
  /// Drops the asker's reference.
  void leave() noexcept;

  // For a responder, on any thread.

  void share() noexcept;
  /// Publishes the value or `error`, and drops the caller's reference. Only one responder may write a value.
  /// False, with `error` untouched, if the asker has gone or has been answered.
  bool answer(std::exception_ptr&& error = {}) noexcept;
  /// Answers for a handler of `actor` that has ended, with what `handler_error` gave if it threw. An error
  /// that nobody waits for is reported.
  void conclude(ActorCell& actor, std::exception_ptr&& error) noexcept;
  /// Drops the caller's reference. The last responder to do so unanswered fails the ask.
  void drop() noexcept;

  /// From now on the reply may come from anywhere.
  void mark_kept() noexcept;
  /// From now on it must come from `target`. False if that closes a cycle, which fails the ask.
  bool redirect(ActorCell& target);

  Waiter* waiter;              ///< Null once woken or gone. Under `lock`.
  ActorCell* asker = nullptr;  ///< The actor that the asker belongs to, if any. Valid while `waiter` is set.

 private:
  void release(ext::SpinGuard& guard) noexcept;

  /// Changed under `lock`. Release, paired with the acquire in `leave`.
  std::atomic<std::uint32_t> holders_{2};
  std::exception_ptr error_;
  OwedReply kept_;  ///< Keeps `to` alive once the ask has left its mailbox. Under `lock`.
};

template <class T>
struct AskFor final : Ask {
  using Ask::Ask;
  ext::Slot<T> slot;
};

/// What the asker gets for the exception in flight. Answer with it after the `catch`, so that two threads
/// never share it: ThreadSanitizer cannot see its count.
std::exception_ptr handler_error(ActorCell& actor) noexcept;

struct LeaveAsk {
  void operator()(Ask* ask) const noexcept { ask->leave(); }
};

inline void DropAsk::operator()(Ask* ask) const noexcept { ask->drop(); }

}  // namespace weft::actor_detail
