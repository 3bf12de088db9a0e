#pragma once

#include <array>
#include <exception>
#include <memory>
#include <optional>
#include <unordered_map>
#include <vector>

#include <weft/actor/detail/ask.hpp>
#include <weft/actor/detail/cell.hpp>
#include <weft/actor/detail/observer.hpp>
#include <weft/actor/detail/recipe.hpp>
#include <weft/actor/options.hpp>
#include <weft/future.hpp>
#include <weft/timer.hpp>

namespace weft::actor_detail {

/// A message that waits for room. Under the lock of its target.
///
/// Its sender is parked, unless it is a *debt*: then the sender's handler has gone on, and its actor takes no
/// other message until this one is in. That costs no stack. The rest of a convoy that did not fit has no
/// sender at all.
struct Sender final : Wait, ext::Link<Sender>, ext::Counted {
  Sender(Cell& its_target, Cell* its_actor) noexcept : Wait(Kind::room, its_target), actor(its_actor) {}

  bool senderless() const noexcept { return waiter == nullptr && actor == nullptr; }

  Chunk* letter = nullptr;  ///< Null once it is in.
  Cell* const actor;        ///< The one that the sender belongs to, if any.
  Waiter* waiter = nullptr;
  bool withdrawn = false;
  ext::Ref<Cell> debtor;    ///< Of a debt, until it is in.
  ext::Ref<Cell> creditor;  ///< Of a debt: its target.
};

struct TaskWait;

using Senders = ext::List<Sender, Sender>;

/// What ends with an actor, or with one life of it.
struct Ties {
  using Table = std::unordered_map<const Cell*, TicketHold>;
  struct Timed {
    Timer timer;
    bool own;  ///< The actor set it itself.
  };

  Table watches;
  Table links;
  std::vector<Timed> timers;
};

/// What a supervisor wants of its child.
struct Supervised {
  /// Tells the supervisor of a failure. False, with `error` left in place, if it has stopped.
  bool (*notify)(Cell& supervisor, Cell& child,
                 std::exception_ptr& error);  // Constant, as the next two.
  ext::Ref<Cell> supervisor;
  std::unique_ptr<Recipe> recipe;
  bool fall = false;                       ///< Destroy the object.
  bool rise = false;                       ///< Then make it again.
  bool born = false;                       ///< Its first constructor has returned.
  bool down = false;                       ///< It has fallen, and has yet to rise.
  bool hurried = false;                    ///< Cancel its `on_stop`.
  bool dismissed = false;                  ///< Its failure is final.
  std::optional<Promise<bool>> settled{};  ///< Set when that is done: false if the actor failed instead.
};

/// The part of an actor that is made when it is first needed. Under the cell's lock, except where noted.
struct Extra : ext::Pooled {
  /// Constant once the spawner has set it, as are the next two.
  ActorOptions options;
  ext::Loop* home = nullptr;  ///< Of `options.loop`.
  /// Each message has a chunk to itself and is taken alone, since the mailbox must weigh, count or drop it.
  bool careful = false;

  /// `home`, or where its tasks and callbacks live. Written under the lock, with a release for `enqueue`.
  std::atomic<ext::Loop*> pinned{nullptr};
  /// Whoever holds one may add another without the lock. It is dropped under it, so relaxed is enough.
  std::atomic<std::size_t> weak_references{0};

  Lane urgent;
  std::array<Senders, 2> senders;  ///< For the ordinary lane and the urgent one.
  std::size_t bytes = 0;           ///< If `careful`, as is `stats.queued`.
  std::size_t senderless = 0;      ///< How many of `senders` are left from convoys.
  Chain stash;
  Chain replay;  ///< Unstashed. Its messages take no room, and count as stashed.
  ext::Ref<Sender> debt;
  ActorStats stats;

  std::exception_ptr error;  ///< A failure that it has yet to act on; at the end, that of its exit.
  ext::List<Observer, Observer> observers;
  std::unique_ptr<Ties> ties;
  std::unique_ptr<Supervised> supervised;

  // These three belong to the loop of its tasks. See `blocked.hpp`.
  ext::List<TaskWait, TaskWait> task_waits;
  TaskWait* delegate = nullptr;
  struct Review : ext::Alarm {
    Review() noexcept;
    Cell* actor = nullptr;
    std::chrono::nanoseconds period{};
  } review;

  TimePoint turns_end;  ///< Of those that flooding loops have booked.

  Timer idle_timer;
  TimePoint idle_at = never;
  bool idle_timer_set = false;
};

/// Null if the actor has needed none. Under its lock.
inline Extra* find_extra(const Cell& cell) noexcept { return cell.extra.load(std::memory_order_relaxed); }

Extra& add_extra(Cell& cell);

/// Makes it if need be. Under the cell's lock.
inline Extra& extra_of(Cell& cell) {
  Extra* const extra = find_extra(cell);
  return extra != nullptr ? *extra : add_extra(cell);
}
Ties& ties_of(Cell& cell);

/// "actor Name".
inline std::string title(const Cell& cell) { return cell.label().text(); }

}  // namespace weft::actor_detail
