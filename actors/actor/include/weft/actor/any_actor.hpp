#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <utility>

#include <weft/actor/detail/cell.hpp>
#include <weft/actor/errors.hpp>
#include <weft/actor/options.hpp>
#include <weft/ext/ref.hpp>

namespace weft {

namespace actor_detail {

[[noreturn]] void throw_empty_actor();

/// Keeps a cell's memory, and not its actor. Any thread.
class WeakCell {
 public:
  WeakCell() = default;
  explicit WeakCell(ActorCell* cell);
  WeakCell(const WeakCell& other) noexcept;
  WeakCell(WeakCell&& other) noexcept : cell_(std::exchange(other.cell_, nullptr)) {}
  WeakCell& operator=(WeakCell other) noexcept {
    std::swap(cell_, other.cell_);
    return *this;
  }
  ~WeakCell();

  ActorCell* get() const noexcept { return cell_; }
  /// Empty once the actor takes no more messages.
  ext::Ref<ActorCell> lock() const noexcept;

 private:
  ActorCell* cell_ = nullptr;
};

}  // namespace actor_detail

/// A reference to an actor of any class, and the base of those that can send. It keeps the actor alive. Any
/// thread may use it, also after the runtime has stopped, and only `join` waits. An empty one throws
/// `std::logic_error`.
class AnyActor {
 public:
  AnyActor() = default;
  explicit AnyActor(ext::Ref<actor_detail::ActorCell> cell) noexcept : cell_(std::move(cell)) {}

  /// Refuses new messages, and senders that still wait for room. The actor handles what it has, then ends.
  void stop() const;

  /// Cancels the running handler and ends the actor. The messages that it has become dead letters.
  void kill() const;

  /// Waits until the actor has ended and its object is destroyed. Throws `Deadlock`. Cancelling the caller
  /// leaves the actor alone.
  Exit join() const;

  /// Whether it takes messages.
  bool alive() const { return cell().open(); }

  /// From now on, if either actor fails for good or is killed, the other fails with `LinkBroken`.
  void link(const AnyActor& other) const;
  void unlink(const AnyActor& other) const;

  /// Its own name, or that of its class. Valid while this reference is.
  std::string_view name() const { return cell().label().name; }
  ActorStats stats() const;

  /// No other actor has it while a reference to this one exists. Zero if empty.
  std::uintptr_t id() const noexcept { return reinterpret_cast<std::uintptr_t>(cell_.get()); }
  explicit operator bool() const noexcept { return id() != 0; }
  friend bool operator==(const AnyActor& a, const AnyActor& b) noexcept { return a.id() == b.id(); }

  /// For the runtime.
  actor_detail::ActorCell& cell() const {
    if (!cell_) [[unlikely]]
      actor_detail::throw_empty_actor();
    return *cell_;
  }

 protected:
  ext::Ref<actor_detail::ActorCell> cell_;
};

/// The message that tells a watcher that an actor has ended. It needs no room, and comes after all that the
/// actor had sent to the watcher.
struct Down {
  AnyActor actor;
  Exit exit;
};

/// The message of `ActorOptions::idle_timeout`.
struct Idle {};

}  // namespace weft
