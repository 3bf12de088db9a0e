// An activation's messages, and the choice of what comes next.
#include "actor/activation.hpp"

#include <cassert>

#include <weft/actor/detail/direct_ask.hpp>
#include <weft/actor/detail/tuning.hpp>

#include "actor/actor_list.hpp"
#include "actor/waits.hpp"

namespace weft::actor_detail {

using Lifecycle = ActorCell::Lifecycle;
using Stage = ActorCell::Stage;
using Status = ActorCell::Status;

/// Ends the activation, and unlocks.
void Activation::leave(ext::BiasedGuard& guard, Status status, ext::QueuePosition position) noexcept {
  assert(cell_.activation == this);
  cell_.activation = nullptr;
  if (cell_.has_children()) [[unlikely]]
    cold_state_of(cell_).pinned.store(loop_, std::memory_order_release);
  if (status == Status::queued) return cell_.wake(guard, position);
  cell_.status = status;
  guard.unlock();
}

// The functions from here to `run` are called under the lock, which a guard would keep out of the registers.

[[gnu::always_inline]] inline void Activation::return_room(ActorCell& cell) noexcept {
  if (cell.mailbox().free(std::exchange(consumed_, 0))) [[unlikely]]
    admit_waiting();
}

void Activation::admit_waiting() noexcept {
  Senders done;
  cell_.mailbox().admit_waiting(done);
  if (done.empty()) return;
  cell_.lock.unlock();
  resume(done);
  cell_.lock.lock();
}

ChunkQueue Activation::take_slow() noexcept {
  ChunkQueue batch;
  const bool holds_no_room = cell_.mailbox().take_slow(batch);
  if (holds_no_room) admit_waiting();
  consumed_ = holds_no_room ? -1 : 0;
  return batch;
}

/// Under no lock. Returns the envelope's size.
[[gnu::always_inline]] inline std::size_t Activation::deliver(ActorCell& cell, Envelope& envelope) noexcept {
  const EnvelopeOps& ops = *envelope.ops;
  ++consumed_;
  try {
    return ops.deliver(cell, envelope);
  } catch (...) {
    note_failure();
    return ops.size;
  }
}

[[gnu::always_inline]] inline void Activation::deliver(ActorCell& cell, ChunkQueue& batch) noexcept {
  cell.lock.unlock();
  do {
    Chunk& chunk = batch.front();
    std::byte* const end = chunk.at(chunk.end);
    std::byte* next = chunk.at(chunk.begin);
    do {
      next += deliver(cell, *std::launder(reinterpret_cast<Envelope*>(next)));
      if (!ext::spend_budget()) [[unlikely]]
        interrupted_ = slice_over_ = true;
    } while (next != end && !interrupted_);
    if (next != end) [[unlikely]] {
      chunk.begin = static_cast<std::uint16_t>(next - chunk.at(0));
      break;
    }
    batch.pop_front().free();
  } while (!batch.empty() && !interrupted_);
  cell.lock.lock_outermost();
  if (!batch.empty()) [[unlikely]]
    cell.mailbox().put_back(batch);
  return_room(cell);
}

/// Ends the actor or leaves it idle. True if the activation has ended.
bool Activation::handle_empty_mailbox() noexcept {
  ext::BiasedGuard guard(cell_.lock, ext::Adopt{});
  if (!cell_.open() || !cell_.referenced()) {
    direct_ask_ != nullptr ? leave(guard, Status::queued, ext::QueuePosition::next)
                           : end(guard, ExitReason::stopped);
  } else if (ColdState* const cold = find_cold_state(cell_);
             cold != nullptr && set_idle_timer(cell_, *cold, guard)) {
    guard.release();
    return false;
  } else {
    leave(guard, Status::idle);
  }
  return true;
}

/// Ends the activation and unlocks, if there is nothing to do but to be idle.
[[gnu::always_inline]] inline bool Activation::become_idle(ActorCell& cell) noexcept {
  if (cell.control_pending || !cell.mailbox().is_plainly_empty() || !cell.referenced() ||
      cell.has_children() || find_cold_state(cell) != nullptr) [[unlikely]]
    return false;
  cell.activation = nullptr;
  cell.status = Status::idle;
  cell.lock.unlock();
  return true;
}

/// Does what is due, ends the activation and unlocks. After a direct ask it leaves all work to a dispatch, so
/// that the asker need not wait.
void Activation::run() noexcept {
  ActorCell& cell = cell_;
  Mailbox& mailbox = cell.mailbox();
  const bool direct = direct_ask_ != nullptr;
  for (;;) {
    if (cell.control_pending) {
      if (direct) break;
      const Next next = handle_control();
      if (next == Next::left) return;
      if (next == Next::again) continue;
    }
    if (!mailbox.has_messages()) {
      if (handle_empty_mailbox()) return;
      continue;
    }
    if (direct || slice_over_) break;
    cell.status = Status::running;
    interrupted_ = false;
    last_spawn_order = 0;
    ChunkQueue batch = mailbox.plain() ? mailbox.take_all() : take_slow();
    deliver(cell, batch);
  }
  ext::BiasedGuard guard(cell.lock, ext::Adopt{});
  leave(guard, Status::queued, direct ? ext::QueuePosition::next : ext::QueuePosition::later);
}

[[gnu::always_inline]] inline void Activation::dispatch(ActorCell& cell, FirstMessage* first) noexcept {
  assert(cell.status == Status::queued && cell.activation == nullptr && may_run_here(cell));
  ext::RunContext run_context(cell, &cell);
  if (cell.cold.load(std::memory_order_relaxed) != nullptr) [[unlikely]]
    run_context.set_priority(priority_of(cell));
  Activation activation(cell, &run_context);
  // What is asked of the actor after this look is seen when the handler ends or waits.
  if (first != nullptr && __builtin_expect(!cell.control_pending && cell.mailbox().plain(), true)) {
    cell.activation = &activation;
    cell.status = Status::running;
    ext::deallocate(first, sizeof(FirstMessage) + activation.deliver(cell, first->envelope()));
    cell.lock.lock_outermost();
    activation.return_room(cell);
    if (activation.become_idle(cell)) [[likely]]
      return;
    // Nothing has looked at the slice since that handler began.
    activation.slice_over_ = activation.slice_over_ || !ext::spend_budget();
  } else {
    cell.lock.lock_outermost();
    cell.activation = &activation;
    cell.status = Status::running;
    if (first != nullptr) cell.mailbox().put_back(first->to_chunk());
  }
  activation.run();
}

void Activation::dispatch(ext::Runnable& cell) noexcept { dispatch(static_cast<ActorCell&>(cell), nullptr); }

void FirstMessage::dispatch(ext::Runnable& self) noexcept {
  auto& first = static_cast<FirstMessage&>(self);
  Activation::dispatch(first.cell, &first);
}

/// Makes an idle actor this activation's. One that is running elsewhere will probably be idle in a moment,
/// which is far cheaper than a reply from another thread.
[[gnu::always_inline]] inline bool Activation::claim(ActorCell& cell) noexcept {
  for (int attempt = 0;; ++attempt) {
    cell.lock.lock_outermost();
    ext::BiasedGuard guard(cell.lock, ext::Adopt{});
    if (cell.status == Status::idle) [[likely]] {
      if (const ColdState* const cold = find_cold_state(cell)) [[unlikely]] {
        if (cold->options.manual_demand) return false;
        run_context_->set_priority(priority_of(cell));
      }
      if (!may_run_here(cell)) [[unlikely]]
        return false;
      cell.status = Status::running;
      cell.activation = this;
      return true;
    }
    if (cell.status != Status::running || cell.mailbox().has_messages() ||
        attempt == detail::tuning::ask_retries)
      return false;
    guard.unlock();
    ext::pause_for_other_thread(attempt);
  }
}

void Activation::answer(void* pending) noexcept {
  DirectAsk& ask = *static_cast<DirectAsk*>(pending);
  ActorCell& cell = ask.cell;
  ext::RunContext run_context(cell, &cell);
  Activation activation(cell, &run_context);
  activation.direct_ask_ = &ask;
  if (!activation.claim(cell)) return;
  ask.call_handler(ask);
  cell.lock.lock_outermost();
  if (!activation.become_idle(cell)) [[unlikely]]
    activation.run();
}

bool Activation::asked_by_task() const noexcept {
  return direct_ask_ != nullptr && as_actor(direct_ask_->asker) == nullptr;
}

Activation::Next Activation::handle_control() noexcept {
  ext::BiasedGuard guard(cell_.lock, ext::Adopt{});
  const Next next = handle_control(guard);
  guard.release();
  return next;
}

/// Acts on a kill, a failure, a start, a restart or a deferred send, all of which come before messages.
Activation::Next Activation::handle_control(ext::BiasedGuard& guard) noexcept {
  cell_.waiting.store(false, std::memory_order_relaxed);  // A deferred send may have held it until now.
  ColdState* const cold = find_cold_state(cell_);
  Supervised* const supervised = cold != nullptr ? cold->supervised.get() : nullptr;
  if (supervised != nullptr && std::exchange(supervised->stop_asked, false) && !supervised->down &&
      cell_.open() && !cold->error)
    cold->error = std::make_exception_ptr(ActorStopped("it was stopped, and is permanent"));
  if (cell_.lifecycle == Lifecycle::killed) {
    end(guard, ExitReason::killed);
  } else if (cold != nullptr && (cold->error || (supervised != nullptr && supervised->stop_for_restart))) {
    supervised != nullptr && !supervised->failure_is_final ? stop_for_restart(guard, *cold)
                                                           : end(guard, ExitReason::failed);
  } else if (cell_.stage == Stage::starting) {
    start(guard);
    return Next::again;
  } else if (cell_.stage == Stage::unbuilt && supervised->restart) {
    restart(guard, *cold);
    return Next::again;
  } else if (cell_.stage == Stage::unbuilt) {
    !cell_.open() && !cell_.mailbox().has_messages() ? end(guard, ExitReason::stopped)
                                                     : leave(guard, Status::held);
  } else if (cold != nullptr && cold->deferred) {
    return await_deferred_send(guard, *cold);
  } else {
    cell_.control_pending = false;
    return Next::messages;
  }
  return Next::left;
}

/// Holds the actor until the message that it has left waiting is in.
Activation::Next Activation::await_deferred_send(ext::BiasedGuard& guard, ColdState& cold) noexcept {
  const auto sent = [&] { return cold.deferred->to.load(std::memory_order_relaxed) == nullptr; };
  if (!sent()) {
    interrupted_ = false;
    publish(cell_, *cold.deferred);
    guard.unlock();
    // It can always be let in as an overdraft, so this gives no error.
    static_cast<void>(break_cycle(cell_, *cold.deferred, *cold.deferred->receiver));
    ext::KnownWait::parties_changed();
    guard.relock();
    if (sent() || interrupted_) return Next::again;
    leave(guard, Status::held);
    return Next::left;
  }
  ext::Ref<Sender> deferred = std::move(cold.deferred);
  guard.unlock();
  deferred = {};
  guard.relock();
  return Next::again;
}

void Activation::before_waiting() noexcept {
  if (consumed_ != 0 || cell_.status == Status::running) {
    const ext::BiasedGuard guard(cell_.lock);
    cell_.status = Status::suspended;
    if (cell_.control_pending) cancel_if_due();
    return_room(cell_);
  }
  if (construction_ != nullptr) [[unlikely]]
    hold_up_spawner();
}

void Activation::suspending() noexcept {
  if (ext::thief_is_waiting()) interrupted_ = slice_over_ = true;
  last_spawn_order = 0;
  before_waiting();
}

void ActorCell::suspending() noexcept { activation->suspending(); }

}  // namespace weft::actor_detail
