// How an actor runs.
//
// Words. A *cell* is the actor as the runtime sees it, and the *object* is the user's class, which a restart
// replaces. A *frame* is one run of the cell on some loop's stack: its construction, or one dispatch.
//
// One lock. A biased lock in the cell guards the mailbox and the status. Whoever changes the status to `busy`
// queues the cell, so it is in one queue or one frame at most, and the lock orders each frame after the last.
// Nobody holds two cells' locks, except under the deadlock detector's own. No handler, hook or destructor
// runs under one; a message's move constructor does.
//
// Batches. A frame takes the whole chain of messages at once, and gives their room back at once: when the
// batch ends, and before the handler is suspended, so that an actor that waits has always signalled all its
// demand. Whoever needs the actor before the batch ends (a kill, an urgent message) raises a flag in the
// frame, which is not on the line that senders fight over.
//
// Threads. Between two frames a cell holds no stack and any loop may steal it, unless it has tasks or
// callbacks: then it is queued on their loop alone. While another loop is idle, a frame ends after
// any handler that was suspended, so even an actor that always waits can be stolen.
//
// The end. Only a frame ends an actor, so its object is destroyed on a loop, like its other code. The cell
// outlives it for as long as any reference does, and then knows nothing of the runtime.
//
// Rejected. A lock-free list of messages: an allocation and a cache miss for each. Waking a sender to try
// again: it loses its place, and all wake for one unit of room. Here the waiting message is moved in for it.
#pragma once

#include <atomic>
#include <cstdint>
#include <optional>

#include <weft/ext/function_ref.hpp>

#include "actor/extra.hpp"

namespace weft::actor_detail {

/// Only its own thread may use it, except where noted.
class Frame {
 public:
  explicit Frame(Cell& cell, ext::Strand* strand = nullptr) noexcept : cell_(cell), strand_(strand) {}
  Frame(const Frame&) = delete;
  Frame& operator=(const Frame&) = delete;

  /// Does what is due, until the actor has nothing to do or has had its turn.
  bool run_briefly(Cell& cell) noexcept;
  void run() noexcept;

  /// Runs the constructor for the spawner, on the spawner's strand.
  void construct(ext::FunctionRef<void()> constructor);

  /// The handler is about to wait. It signals its demand, and holds up its spawner in plain sight.
  void before_waiting() noexcept;
  void suspending() noexcept;

  bool winding_down() const noexcept { return winding_down_; }
  /// Whether a handler is running, and not a constructor, hook or destructor.
  bool delivering() const noexcept { return delivering_; }

  // Any thread, under the cell's lock.

  /// Ends the batch after the present message.
  void interrupt() noexcept { interrupted_.store(true, std::memory_order_relaxed); }
  /// Cancels the running code, if the cell's state calls for that.
  void cancel_if_due() noexcept;
  bool cancellation_due() const noexcept;

  Wait* wait = nullptr;  ///< The actor's edge. Others read it under the cell's lock, if `Cell::waiting`.
  std::int64_t last_birth = 0;  ///< Of an actor spawned since this one last took messages or waited.
  bool joining = false;         ///< The handler waits for tasks to end.
  bool joining_shielded = false;

 private:
  enum class Next : std::uint8_t {
    messages,  ///< Nothing stands in their way.
    again,     ///< The lock was left, so look afresh.
    left,      ///< The frame has ended and unlocked, and the cell may be gone.
  };

  // frame.cpp
  Next attend(ext::BiasedGuard& guard, Extra* extra) noexcept;
  Next settle_debt(ext::BiasedGuard& guard, Extra& extra) noexcept;
  void take(ext::BiasedGuard& guard, Extra* extra) noexcept;
  std::size_t deliver(Record& record) noexcept;
  bool deliver_chunk(Chunk& chunk) noexcept;
  void deliver_batch() noexcept;
  void end_turn() noexcept {
    turn_over_ = true;
    interrupt();
  }
  void give_room(ext::BiasedGuard& guard) noexcept;
  void leave(ext::BiasedGuard& guard, Cell::Status status, ext::Turn turn = ext::Turn::later) noexcept;

  // life.cpp. Like `leave`, `fall` and the last three end the frame.
  void note_failure() noexcept;
  void start() noexcept;
  void fall(ext::BiasedGuard& guard, Extra& extra) noexcept;
  Next rise(ext::BiasedGuard& guard, Extra& extra) noexcept;
  void tear_down(ext::BiasedGuard& guard) noexcept;
  void destroy_object() noexcept;
  void end_unnoticed() noexcept;
  void conclude(ExitReason reason) noexcept;
  void end(ext::BiasedGuard& guard, ExitReason reason) noexcept;

  // What starts as zero lies together, and is cleared in a few stores.
  bool winding_down_ = false;             ///< Written under the cell's lock.
  std::atomic<bool> interrupted_{false};  ///< A hint: the cause is read under the cell's lock.
  bool turn_over_ = false;
  bool delivering_ = false;
  bool thrown_to_spawner_ = false;
  std::uint8_t suspensions_ = 0;
  Chain batch_;
  std::int32_t consumed_ = 0;      ///< Room to give back.
  ext::Owner* spawner_ = nullptr;  ///< During construction, what this holds up, if any.

  Cell& cell_;
  ext::Loop* const loop_ = ext::current_loop();
  ext::Strand* strand_;             ///< The one that a kill cancels, if any. Written under the cell's lock.
  std::optional<Wait> spawn_wait_;  ///< Published only if the constructor waits.
};

/// The actor whose constructor, hook or handler is running, and which is therefore blocked if the caller
/// waits. Null in a task or callback.
Cell* running_actor() noexcept;

/// Null unless `owner` is an actor.
Cell* as_actor(ext::Owner* owner) noexcept;

/// The actor that the running code belongs to, or null.
Cell* owning_actor() noexcept;

/// Has the cell look at a change in its state: wakes it, or interrupts its frame. Unlocks.
void alert(Cell& cell, ext::BiasedGuard& guard) noexcept;

/// Makes the actor fail from outside, as if a handler had thrown. Any thread.
void fail(Cell& cell, std::exception_ptr error);

void free_cell(Cell& cell) noexcept;

/// Frees a cell that has ended if nothing refers to it, and unlocks.
inline void free_if_unused(Cell& cell, ext::BiasedGuard& guard) noexcept {
  const Extra* const extra = find_extra(cell);
  const bool unused = cell.life == Cell::Life::ended && !cell.referenced() &&
                      (extra == nullptr || extra->weak_references.load(std::memory_order_relaxed) == 0);
  guard.unlock();
  if (unused) free_cell(cell);
}

}  // namespace weft::actor_detail
