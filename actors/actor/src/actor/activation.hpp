// How an actor runs.
//
// Words. A *cell* is the actor as the runtime sees it, and the *object* is the user's class, which a restart
// replaces. An *activation* is one run of the cell on some loop's stack: its construction, one dispatch, or
// one direct ask.
//
// One lock. A biased lock in the cell guards the mailbox and the status. Whoever finds the cell idle either
// queues it or runs it, so it is in one queue or one activation at most, and the lock orders each activation
// after the last. Nobody holds two cells' locks, except under the deadlock detector's own. No handler, hook
// or destructor runs under one; a message's move constructor does.
//
// Direct asks. An asker that finds the actor idle runs the handler itself, on a spare stack. If the handler
// returns, neither the mailbox nor the run queue was needed. If it waits, it keeps that stack, and the asker
// goes on as if its message had been queued: it waits for the reply, and can be cancelled. Each nested ask
// has its own stack, so a chain of asks cannot overflow one.
//
// First messages. A send that finds the actor idle puts the message on a run queue, as a `FirstMessage`, and
// the mailbox holds only what comes while the actor is busy. So such a message takes the lock twice: to be
// sent, and to leave the actor idle.
//
// Batches. A dispatch takes the whole queue of messages at once, and gives their room back at once: when the
// batch ends, and before the handler is suspended, so that an actor that waits holds no room. Whoever needs
// the actor before the batch ends (a kill, an urgent message) raises a flag in the activation, which is not
// on the line that senders fight over.
//
// Threads. Between two activations a cell holds no stack and any loop may run it, unless it has tasks or
// callbacks: then it runs on their loop alone. While another loop could help, an activation ends after any
// handler that was suspended, so even an actor that always waits can be stolen.
//
// The end. Only an activation ends an actor, so its object is destroyed on a loop, like its other code. The
// cell outlives it for as long as any reference does, and then knows nothing of the runtime.
//
// Rejected. A lock-free list of messages: an allocation and a cache miss for each. Waking a sender to try
// again: it loses its place, and all wake for one unit of room. Here the waiting message is moved in for it.
#pragma once

#include <cstdint>

#include <weft/ext/function_ref.hpp>

#include "actor/cold_state.hpp"

namespace weft::actor_detail {

struct DirectAsk;

/// Only its own thread may use it, except where noted.
class Activation {
 public:
  explicit Activation(ActorCell& cell, ext::RunContext* run_context = nullptr) noexcept
      : cell_(cell), run_context_(run_context) {}
  Activation(const Activation&) = delete;
  Activation& operator=(const Activation&) = delete;

  /// Does what is due, until the actor has nothing to do or its slice is over.
  static void dispatch(ext::Runnable& cell) noexcept;
  static inline void dispatch(ActorCell& cell, FirstMessage* first) noexcept;

  /// Runs the handler of a `DirectAsk`, if the actor is free to.
  static void answer(void* pending) noexcept;

  /// Runs the constructor for the spawner, on the spawner's run context.
  void construct(ext::FunctionRef<void()> constructor);

  /// Frees the room of the messages that have been handled. In a constructor, it also publishes the spawner's
  /// wait for the deadlock detector.
  void before_waiting() noexcept;
  void suspending() noexcept;

  /// Makes the exception in flight the actor's failure, unless it is the cancellation that the actor was
  /// sent.
  void note_failure() noexcept;

  ext::Loop& loop() const noexcept { return *loop_; }
  /// In a constructor that runs on its spawner's stack: that spawner.
  const ext::Work* enclosing_work() const noexcept;

  bool stopping() const noexcept { return stopping_; }
  /// Whether a handler is running, and not a constructor, hook or destructor.
  bool delivering() const noexcept { return cell_.stage == ActorCell::Stage::started && !stopping_; }
  /// Inside a direct call: whether that is an ask that holds up no actor.
  bool asked_by_task() const noexcept;

  // Any thread, under the cell's lock.

  /// Ends the batch after the present message.
  void interrupt() noexcept { interrupted_ = true; }
  /// Cancels the running code, if the cell's state calls for that.
  void cancel_if_due() noexcept;
  bool cancellation_due() const noexcept;

  Wait* wait = nullptr;  ///< The actor's edge. Others read it under the cell's lock, if `ActorCell::waiting`.
  std::int64_t last_spawn_order = 0;  ///< Of an actor spawned since this one last took messages or waited.

 private:
  enum class Next : std::uint8_t {
    messages,  ///< Nothing stands in their way.
    again,     ///< The lock was left, so look afresh.
    left,      ///< The activation has ended and unlocked, and the cell may be gone.
  };
  struct Construction;

  // activation.cpp
  void run() noexcept;
  bool become_idle(ActorCell& cell) noexcept;
  std::size_t deliver(ActorCell& cell, Envelope& envelope) noexcept;
  bool claim(ActorCell& cell) noexcept;
  Next handle_control() noexcept;
  Next handle_control(ext::BiasedGuard& guard) noexcept;
  Next await_deferred_send(ext::BiasedGuard& guard, ColdState& cold) noexcept;
  ChunkQueue take_slow() noexcept;
  void deliver(ActorCell& cell, ChunkQueue& batch) noexcept;
  void return_room(ActorCell& cell) noexcept;
  void admit_waiting() noexcept;
  bool handle_empty_mailbox() noexcept;
  void leave(ext::BiasedGuard& guard, ActorCell::Status status,
             ext::QueuePosition position = ext::QueuePosition::later) noexcept;

  // lifecycle.cpp. Like `leave`, `stop_for_restart` and `end` end the activation.
  void hold_up_spawner() noexcept;
  void start(ext::BiasedGuard& guard) noexcept;
  void stop_for_restart(ext::BiasedGuard& guard, ColdState& cold) noexcept;
  void restart(ext::BiasedGuard& guard, ColdState& cold) noexcept;
  void tear_down(ext::BiasedGuard& guard) noexcept;
  void end(ext::BiasedGuard& guard, ExitReason reason) noexcept;
  void conclude(ExitReason reason) noexcept;

  // What starts as zero lies together, and is cleared in a few stores.
  bool stopping_ = false;           ///< Written under the cell's lock.
  ext::Relaxed<bool> interrupted_;  ///< A hint: the cause is read under the cell's lock.
  bool slice_over_ = false;
  std::int32_t consumed_ = 0;  ///< Room to give back.
  Construction* construction_ = nullptr;
  const DirectAsk* direct_ask_ = nullptr;  ///< Valid while the asker has not gone on.

  ActorCell& cell_;
  ext::Loop* const loop_ = ext::current_loop();
  ext::RunContext* run_context_;  ///< The one that a kill cancels, if any. Written under the cell's lock.
};

/// Null unless `owner` is an actor.
inline ActorCell* as_actor(ext::Owner* owner) noexcept {
  return owner != nullptr && owner->class_tag() == &ActorCell::tag ? static_cast<ActorCell*>(owner) : nullptr;
}

/// The actor that the running code belongs to, or null.
inline ActorCell* owning_actor() noexcept {
  const ext::RunContext* const run_context = ext::RunContext::current();
  return run_context != nullptr ? as_actor(run_context->owner()) : nullptr;
}

/// The actor whose constructor, hook or handler is running, and which is therefore blocked if the caller
/// waits. Null in a task or callback.
inline ActorCell* running_actor() noexcept {
  const ext::RunContext* const run_context = ext::RunContext::current();
  return run_context != nullptr && &run_context->work() == run_context->owner() ? owning_actor() : nullptr;
}

/// Has the actor call `handle_control`: wakes it, or interrupts its activation. Unlocks.
void notify_control(ActorCell& cell, ext::BiasedGuard& guard) noexcept;

/// Makes the actor fail from outside, as if a handler had thrown. Any thread.
void fail(ActorCell& cell, std::exception_ptr error);

/// Frees a cell that has ended if nothing refers to it, and unlocks.
void free_if_unused(ActorCell& cell, ext::BiasedGuard& guard) noexcept;

/// Starts the idle timeout of an actor that has just run out of messages. True if that took leaving the lock.
bool set_idle_timer(ActorCell& cell, ColdState& cold, ext::BiasedGuard& guard) noexcept;

/// Gives a new actor a lease, if a `Registry` may be what is making it.
void lease_if_for_registry(ColdState& cold) noexcept;

/// Whether the caller is the handler of `Idle`, and the actor has been looked up since. Under the cell's
/// lock.
bool lease_forbids_stop(const ActorCell& cell) noexcept;

/// Has the actor take no more messages, and end as `lifecycle` says. Unlocks.
void close(ActorCell& cell, ActorCell::Lifecycle lifecycle, ext::BiasedGuard& guard) noexcept;

// As `AnyActor::stop` and `kill`, but they also end a permanent child.
void stop_finally(const AnyActor& actor) noexcept;
void kill_finally(const AnyActor& actor) noexcept;

/// Ends the watches and timers of the object that has just been destroyed. If `ending`, it also ends the
/// actor's links, others' timers for it, and its supervision. Call it from the activation, under no lock.
void cancel_registrations(ActorCell& cell, bool ending) noexcept;

}  // namespace weft::actor_detail
