#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <new>
#include <string_view>
#include <utility>

#include <weft/actor/detail/chain.hpp>
#include <weft/actor/errors.hpp>
#include <weft/ext/biased_lock.hpp>
#include <weft/ext/list.hpp>
#include <weft/ext/loop.hpp>
#include <weft/ext/owner.hpp>

namespace weft::actor_detail {

struct Extra;
class Frame;
struct Shard;

/// Messages in order, and the demand that has been signalled for more.
struct Lane {
  Chain chain;
  std::int32_t room = 0;  ///< Below zero after an overdraft or a signal. Never above while a sender waits.
  std::int32_t capacity = 0;
};

/// What the runtime knows of an actor's class.
struct ActorClass {
  std::string_view name;
  std::size_t cell_size;
  void (*on_start)(Cell&);  ///< Each of these is null if the class has none.
  void (*on_stop)(Cell&);
  void (*send_idle)(Cell&);
  void (*destroy)(Cell&) noexcept;
};

/// An actor: its mailbox and its place in the scheduler, followed in memory by the user's object. With 16
/// bytes of state it fills two cache lines. What few actors need is in `Extra`. The essay is in `frame.hpp`.
class Cell : public ext::Owner, public ext::Runnable, public ext::Link<Shard> {
 public:
  enum class Status : std::uint8_t {
    idle,  ///< The next message must wake it.
    busy,  ///< Being constructed, in a loop's queue, or running.
    held,  ///< It can take no message now, and whatever changes that wakes it.
  };
  enum class Life : std::uint8_t { open, draining, killed, ended };

  virtual const ActorClass& actor_class() const noexcept = 0;
  ext::Label label() const noexcept final;

  /// Any thread.
  void retain() noexcept;
  void release() noexcept;

  /// Under the lock, as is the next. The count may rise from zero again.
  bool referenced() const noexcept {
    return favoured_references != 0 || references.load(std::memory_order_acquire) != 0;
  }

  /// Until the lock is left, any reference but the last can be dropped without it.
  void pool_references() noexcept {
    if (favoured_references != 0)
      references.fetch_add(std::exchange(favoured_references, 0), std::memory_order_relaxed);
  }

  /// Queues an actor that is not busy, and unlocks.
  void wake(ext::BiasedGuard& guard, ext::Turn turn = ext::Turn::next) noexcept {
    status = Status::busy;
    guard.unlock();
    enqueue(turn);
  }

  /// The rest of `wake`, for one who has made it busy and unlocked.
  void enqueue(ext::Turn turn) noexcept;

  /// Under the lock.
  void refuse_messages() noexcept {
    plain = false;
    if (life == Life::open) life = Life::draining;
  }

  // Under `lock`, like the rest, except where noted.
  ext::BiasedLock lock;
  Status status = Status::busy;
  bool plain = true;  ///< It is open, and `lane.room` alone says whether a message may come in.
  Life life = Life::open;
  ExitReason reason = ExitReason::stopped;
  bool built = false;                ///< The user's object exists. Its frame's alone, as is the next.
  bool start_due = false;            ///< Its `on_start` has yet to return.
  std::atomic<bool> waiting{false};  ///< It has an edge: see `waits.hpp`.

  /// References are the sum of two counts, so that the loop that the lock favours needs no atomic
  /// instruction. Any thread may change the second, but takes it to zero only under the lock.
  std::uint8_t favoured_references = 1;
  std::atomic<std::uint32_t> references{0};
  Lane lane;
  Frame* frame = nullptr;  ///< Set while it runs.
  /// Set once, under the lock, with a release for those who read its constant fields without.
  std::atomic<Extra*> extra{nullptr};
  Shard* shard = nullptr;  ///< Constant. Not to be followed once the actor has ended.
  std::int64_t birth = 0;  ///< Constant.

 protected:
  Cell() noexcept : Runnable(&dispatch) {}
  ~Cell() = default;

 private:
  static void dispatch(Runnable& self) noexcept;
  void suspending() noexcept final;
  void joins_changed(const Work& joiner, bool begun) noexcept final;
  void childless() noexcept final;
};

template <class A>
inline constexpr std::size_t state_offset = (sizeof(Cell) + alignof(A) - 1) / alignof(A) * alignof(A);

template <class A>
void* storage_of(Cell& cell) noexcept {
  return reinterpret_cast<std::byte*>(&cell) + state_offset<A>;
}

template <class A>
A& state_of(Cell& cell) noexcept {
  return *std::launder(static_cast<A*>(storage_of<A>(cell)));
}

/// The actor whose code is running: a handler, a hook, or a task or callback of its own. Throws
/// `std::logic_error`, naming `operation`.
Cell& current_actor(const char* operation);

/// The same, if its object is at `state`, `offset` bytes into the cell.
Cell& actor_at(const void* state, std::size_t offset);

/// The name of a type, cut from the compiler's name for this function.
template <class T>
constexpr auto type_name() noexcept {
  const std::string_view function = __PRETTY_FUNCTION__;
  const std::size_t start = function.find("T = ") + 4;
  return function.substr(start, function.size() - 1 - start);
}

}  // namespace weft::actor_detail
