#pragma once

#include <exception>
#include <memory>
#include <optional>
#include <unordered_map>
#include <vector>

#include <weft/actor/detail/ask.hpp>
#include <weft/actor/detail/cell.hpp>
#include <weft/actor/detail/factory.hpp>
#include <weft/actor/detail/observer.hpp>
#include <weft/actor/options.hpp>
#include <weft/future.hpp>
#include <weft/timer.hpp>

#include "actor/mailbox.hpp"

namespace weft::actor_detail {

/// The watches, links and timers that are cancelled when an actor ends or is restarted.
struct Registrations {
  using Table = std::unordered_map<const ActorCell*, DeliveryCheckRef>;
  struct Timed {
    Timer timer;
    bool own;  ///< The actor set it itself.
  };

  Table watches;
  Table links;
  std::vector<Timed> timers;
};

/// A supervised actor's side of its supervision.
struct Supervised {
  /// Tells the supervisor of a failure. False, with `error` left in place, if it has stopped.
  bool (*notify)(ActorCell& supervisor, ActorCell& child,
                 std::exception_ptr& error);  // Constant, as the next two.
  ext::Ref<ActorCell> supervisor;
  std::unique_ptr<Factory> factory;
  bool stop_for_restart = false;   ///< Destroy the object.
  bool restart = false;            ///< Then make it again.
  bool constructed = false;        ///< Its first constructor has returned.
  bool down = false;               ///< It has been stopped for a restart, and has no object yet.
  bool on_stop_cancelled = false;  ///< Cancel its `on_stop`.
  bool stop_asked = false;  ///< Of a permanent child, which fails once its running handler has returned.
  bool kept = false;        ///< Its supervisor holds a reference to it.
  bool failure_is_final = false;           ///< It is not restarted after its failure.
  std::optional<Promise<bool>> settled{};  ///< Set when that is done: false if the actor failed instead.
};

/// The part of an actor that is made when it is first needed. Under the cell's lock, except where noted.
struct ColdState : ext::Pooled {
  ColdState(ActorOptions its_options, std::size_t capacity) noexcept
      : options(std::move(its_options)), mailbox(options, capacity) {}

  const ActorOptions options;
  ext::Loop* home = nullptr;  ///< Of `options.loop`. Constant once the spawner has set it.

  /// `home`, or where its tasks and callbacks live. Written under the lock, with a release for `enqueue`.
  std::atomic<ext::Loop*> pinned{nullptr};
  /// Whoever holds one may add another without the lock. It is dropped under it, so relaxed is enough.
  std::atomic<std::size_t> weak_references{0};

  Mailbox::Cold mailbox;
  ext::Ref<Sender> deferred;  ///< The send that holds it up, if any.
  ext::Relaxed<std::uint64_t> restarts;

  std::exception_ptr error;  ///< A failure that it has yet to act on; at the end, that of its exit.
  ext::List<Observer, Observer> observers;
  std::unique_ptr<Registrations> registrations;
  std::unique_ptr<Supervised> supervised;

  Timer idle_timer;
  TimePoint idle_at = never;
  TimePoint leased_until;  ///< See `lease`.
  /// Counted only with an idle timeout. It rises without the lock, while a handler or an ask keeps the actor
  /// busy.
  std::atomic<std::size_t> replies_owed{0};
  bool registered = false;     ///< A `Registry` has handed it out, and so holds a reference.
  bool handling_idle = false;  ///< Only its activation uses this, with no lock.
  bool idle_timer_set = false;
};

/// Null if the actor has needed none. Under its lock.
inline ColdState* find_cold_state(const ActorCell& cell) noexcept {
  return cell.cold.load(std::memory_order_relaxed);
}

ColdState& add_cold_state(ActorCell& cell);

/// Makes it if need be. Under the cell's lock.
inline ColdState& cold_state_of(ActorCell& cell) {
  ColdState* const cold = find_cold_state(cell);
  return cold != nullptr ? *cold : add_cold_state(cell);
}
Registrations& registrations_of(ActorCell& cell);

// Any thread.

inline Priority priority_of(const ActorCell& cell) noexcept {
  const ColdState* const cold = cell.cold.load(std::memory_order_acquire);
  return cold != nullptr ? cold->options.priority.value_or(Priority::normal) : Priority::normal;
}

inline bool has_idle_timeout(const ActorCell& cell) noexcept {
  const ColdState* const cold = cell.cold.load(std::memory_order_acquire);
  return cold != nullptr && cold->options.idle_timeout.length() != std::chrono::nanoseconds::max();
}

/// The only loop that may run the actor, or null if any may.
inline ext::Loop* pinned_loop(const ActorCell& cell) noexcept {
  const ColdState* const cold = cell.cold.load(std::memory_order_acquire);
  return cold != nullptr ? cold->pinned.load(std::memory_order_acquire) : nullptr;
}

/// "actor Name".
inline std::string title(const ActorCell& cell) { return cell.label().text(); }

}  // namespace weft::actor_detail
