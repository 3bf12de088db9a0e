#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <new>
#include <string_view>
#include <utility>

#include <weft/actor/detail/mailbox.hpp>
#include <weft/actor/errors.hpp>
#include <weft/detail/type_name.hpp>
#include <weft/ext/biased_lock.hpp>
#include <weft/ext/list.hpp>
#include <weft/ext/loop.hpp>
#include <weft/ext/owner.hpp>

namespace weft::actor_detail {

using detail::type_name;

struct ColdState;
class Activation;
struct ActorList;

/// An actor's place in an `ActorList`. Only the link changes.
struct ListEntry : ext::Link<ActorList> {
  ActorList* list = nullptr;  ///< Not to be followed once the actor has ended.
  std::int64_t spawn_order = 0;
};

/// What the runtime knows of an actor's class.
struct ActorClass {
  std::string_view name;
  std::size_t object_offset;
  std::size_t cell_size;
  void (*on_start)(ActorCell&);  ///< Each of these is null if the class has none.
  void (*on_stop)(ActorCell&);
  const EnvelopeOps* idle_ops;
  void (*destroy)(ActorCell&) noexcept;
};

/// An actor: its mailbox and its place in the scheduler, followed in memory by the user's object. With 16
/// bytes of state it fills two cache lines, and a message writes only to the second. What few actors need is
/// in `ColdState`. The essay is in `activation.hpp`.
class ActorCell : public ext::Owner, public ext::Runnable, public ListEntry, Mailbox {
 public:
  /// Once an activation has unlocked the cell, another thread may free it.
  static constexpr bool may_end_before_its_run_context = true;
  /// A runtime that ends looks for cells' addresses in memory, to learn which actors refer to which.
  static constexpr bool is_searched_for = true;

  enum class Status : std::uint8_t {
    idle,       ///< The next message must wake it.
    held,       ///< It can take no message now, and whatever changes that wakes it.
    queued,     ///< A loop is about to dispatch it.
    running,    ///< It has an activation.
    suspended,  ///< The same, and that has waited since it last took messages.
  };
  /// The last three have ended, in the order of `ExitReason`.
  enum class Lifecycle : std::uint8_t { open, draining, killed, ended, ended_killed, ended_failed };
  /// Of the user's object.
  enum class Stage : std::uint8_t {
    unbuilt,
    starting,  ///< Its `on_start` has yet to return.
    started,
  };

  static constexpr char tag = 0;

  using Owner::close;
  virtual const ActorClass& actor_class() const noexcept = 0;
  ext::Label label() const noexcept final;

  // Any thread.
  void retain() noexcept;
  void release() noexcept;
  bool open() const noexcept { return lifecycle == Lifecycle::open; }
  bool ended() const noexcept { return lifecycle >= Lifecycle::ended; }
  Mailbox& mailbox() noexcept { return *this; }
  const Mailbox& mailbox() const noexcept { return *this; }

  /// Under the lock, as are the next three. The count may rise from zero again.
  bool referenced() const noexcept {
    return biased_references != 0 || references.load(std::memory_order_acquire) != 0;
  }

  std::size_t reference_count() const noexcept {
    return biased_references + references.load(std::memory_order_relaxed);
  }

  /// Until the lock is left, any reference but the last can be dropped without it.
  void share_references() noexcept {
    if (biased_references != 0)
      references.fetch_add(std::exchange(biased_references, 0), std::memory_order_relaxed);
  }

  /// Queues an actor that is idle or held, and unlocks.
  void wake(ext::BiasedGuard& guard, ext::QueuePosition position = ext::QueuePosition::next) noexcept {
    wake(guard, *this, position);
  }

  /// The same, with `work` in its place. With `handoff`, `work` is a `FirstMessage`, and runs at once if it
  /// can.
  [[gnu::always_inline]] void wake(ext::BiasedGuard& guard, Runnable& work,
                                   ext::QueuePosition position) noexcept {
    status = Status::queued;
    guard.unlock();
    position == ext::QueuePosition::next      ? enqueue(work)
    : position == ext::QueuePosition::handoff ? hand_off(work)
                                              : enqueue(work, position);
  }

  // Written under `lock`, like the rest, except where noted.
  ext::BiasedLock lock;
  ext::Relaxed<Status> status = Status::running;
  ext::Relaxed<Lifecycle> lifecycle = Lifecycle::open;
  Stage stage = Stage::unbuilt;
  ext::Relaxed<bool> control_pending;  ///< See `Activation::handle_control`.
  std::atomic<bool> waiting{false};    ///< It has an edge: see `waits.hpp`.

  /// References are the sum of two counts, so that the loop that the lock is biased to needs no atomic
  /// instruction. Any thread may change the second, but takes it to zero only under the lock.
  std::uint8_t biased_references = 1;
  std::atomic<std::uint32_t> references{0};
  /// The dispatch of a `FirstMessage` sets this and `status` without the lock.
  ext::Published<Activation> activation;
  /// Set once, under the lock, with a release for those who read its constant fields without.
  std::atomic<ColdState*> cold{nullptr};

 protected:
  ActorCell() noexcept : Runnable(nullptr) {}
  ~ActorCell() = default;

 private:
  friend class Mailbox;

  void enqueue(Runnable& work) noexcept;
  void enqueue(Runnable& work, ext::QueuePosition position) noexcept;
  void hand_off(Runnable& work) noexcept;
  const void* class_tag() const noexcept final { return &tag; }
  void suspending() noexcept final;
  const Work* enclosing_work() const noexcept final;
  void on_children_ended() noexcept final;
};

template <class A>
inline constexpr std::size_t state_offset = (sizeof(ActorCell) + alignof(A) - 1) / alignof(A) * alignof(A);

template <class A>
void* storage_of(ActorCell& cell) noexcept {
  return reinterpret_cast<std::byte*>(&cell) + state_offset<A>;
}

template <class A>
A& state_of(ActorCell& cell) noexcept {
  return *std::launder(static_cast<A*>(storage_of<A>(cell)));
}

/// The actor whose code is running: a handler, a hook, or a task or callback of its own. Throws
/// `std::logic_error`, naming `operation`.
ActorCell& current_actor(const char* operation);

/// The same, if its object is at `state`, `offset` bytes into the cell.
ActorCell& actor_at(const void* state, std::size_t offset);

}  // namespace weft::actor_detail
