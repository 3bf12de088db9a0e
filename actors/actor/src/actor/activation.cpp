// An activation's messages, and the choice of what comes next.
#include "actor/activation.hpp"

#include <cassert>

#include <weft/actor/detail/direct_ask.hpp>

#include "actor/census.hpp"
#include "actor/waits.hpp"

namespace weft::actor_detail {

using Life = Cell::Life;
using Stage = Cell::Stage;
using Status = Cell::Status;

/// Ends the activation, and unlocks.
void Activation::leave(ext::BiasedGuard& guard, Status status, ext::QueuePosition position) noexcept {
  assert(cell_.activation == this);
  cell_.activation = nullptr;
  if (cell_.has_children()) [[unlikely]]
    extra_of(cell_).pinned.store(loop_, std::memory_order_release);
  if (status == Status::queued) return cell_.wake(guard, position);
  cell_.status = status;
  guard.unlock();
}

// The functions from here to `run` are called under the lock, which a guard would keep out of the registers.

[[gnu::always_inline]] inline void Activation::give_room(Cell& cell) noexcept {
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

Chain Activation::take_with_care() noexcept {
  Chain batch;
  const bool roomless = cell_.mailbox().take_with_care(batch);
  if (roomless) admit_waiting();
  consumed_ = roomless ? -1 : 0;
  return batch;
}

/// Under no lock. Returns the record's size.
[[gnu::always_inline]] inline std::size_t Activation::deliver(Cell& cell, Record& record) noexcept {
  const RecordOps& ops = *record.ops;
  ++consumed_;
  try {
    return ops.deliver(cell, record);
  } catch (...) {
    note_failure();
    return ops.size;
  }
}

[[gnu::always_inline]] inline void Activation::deliver(Cell& cell, Chain& batch) noexcept {
  cell.lock.unlock();
  do {
    Chunk& chunk = batch.front();
    std::byte* const end = chunk.at(chunk.end);
    std::byte* next = chunk.at(chunk.begin);
    do {
      next += deliver(cell, *std::launder(reinterpret_cast<Record*>(next)));
      if (!ext::spend_budget()) [[unlikely]]
        interrupted_ = turn_over_ = true;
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
  give_room(cell);
}

/// For an actor that has no message. True if the activation has ended.
bool Activation::retire() noexcept {
  ext::BiasedGuard guard(cell_.lock, ext::Adopt{});
  if (!cell_.open() || !cell_.referenced()) {
    direct_ask_ != nullptr ? leave(guard, Status::queued, ext::QueuePosition::next)
                           : end(guard, ExitReason::stopped);
  } else if (Extra* const extra = find_extra(cell_);
             extra != nullptr && set_idle_timer(cell_, *extra, guard)) {
    guard.release();
    return false;
  } else {
    leave(guard, Status::idle);
  }
  return true;
}

/// Ends the activation and unlocks, if there is nothing to do but to be idle.
[[gnu::always_inline]] inline bool Activation::rest(Cell& cell) noexcept {
  if (cell.attention || !cell.mailbox().is_plainly_empty() || !cell.referenced() || cell.has_children() ||
      find_extra(cell) != nullptr) [[unlikely]]
    return false;
  cell.activation = nullptr;
  cell.status = Status::idle;
  cell.lock.unlock();
  return true;
}

/// Does what is due, ends the activation and unlocks. After a direct ask it leaves all work to a dispatch, so
/// that the asker need not wait.
void Activation::run() noexcept {
  Cell& cell = cell_;
  Mailbox& mailbox = cell.mailbox();
  const bool direct = direct_ask_ != nullptr;
  for (;;) {
    if (cell.attention) {
      if (direct) break;
      const Next next = attend();
      if (next == Next::left) return;
      if (next == Next::again) continue;
    }
    if (!mailbox.has_messages()) {
      if (retire()) return;
      continue;
    }
    if (direct || turn_over_) break;
    cell.status = Status::running;
    interrupted_ = false;
    last_birth = 0;
    Chain batch = mailbox.plain() ? mailbox.take_all() : take_with_care();
    deliver(cell, batch);
  }
  ext::BiasedGuard guard(cell.lock, ext::Adopt{});
  leave(guard, Status::queued, direct ? ext::QueuePosition::next : ext::QueuePosition::later);
}

[[gnu::always_inline]] inline void Activation::dispatch(Cell& cell, FirstMessage* first) noexcept {
  assert(cell.status == Status::queued && cell.activation == nullptr && may_run_here(cell));
  ext::RunContext run_context(cell, &cell);
  if (cell.extra.load(std::memory_order_relaxed) != nullptr) [[unlikely]]
    run_context.set_priority(priority_of(cell));
  Activation activation(cell, &run_context);
  // What is asked of the actor after this look is seen when the handler ends or waits.
  if (first != nullptr && __builtin_expect(!cell.attention && cell.mailbox().plain(), true)) {
    cell.activation = &activation;
    cell.status = Status::running;
    ext::deallocate(first, sizeof(FirstMessage) + activation.deliver(cell, first->record()));
    cell.lock.lock_outermost();
    activation.give_room(cell);
    if (activation.rest(cell)) [[likely]]
      return;
  } else {
    cell.lock.lock_outermost();
    cell.activation = &activation;
    cell.status = Status::running;
    if (first != nullptr) cell.mailbox().put_back(first->to_chunk());
  }
  activation.run();
}

void Activation::dispatch(ext::Runnable& cell) noexcept { dispatch(static_cast<Cell&>(cell), nullptr); }

void FirstMessage::dispatch(ext::Runnable& self) noexcept {
  auto& first = static_cast<FirstMessage&>(self);
  Activation::dispatch(first.cell, &first);
}

/// Makes an idle actor this activation's. One that is running elsewhere will probably be idle in a moment,
/// which is far cheaper than a reply from another thread.
[[gnu::always_inline]] inline bool Activation::claim(Cell& cell) noexcept {
  for (int attempt = 0;; ++attempt) {
    cell.lock.lock_outermost();
    ext::BiasedGuard guard(cell.lock, ext::Adopt{});
    if (cell.status == Status::idle) [[likely]] {
      if (const Extra* const extra = find_extra(cell)) [[unlikely]] {
        if (extra->options.manual_demand) return false;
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
  Cell& cell = ask.cell;
  ext::RunContext run_context(cell, &cell);
  Activation activation(cell, &run_context);
  activation.direct_ask_ = &ask;
  if (!activation.claim(cell)) return;
  ask.call_handler(ask);
  cell.lock.lock_outermost();
  if (!activation.rest(cell)) [[unlikely]]
    activation.run();
}

bool Activation::asked_by_task() const noexcept {
  return direct_ask_ != nullptr && as_actor(direct_ask_->asker) == nullptr;
}

Activation::Next Activation::attend() noexcept {
  ext::BiasedGuard guard(cell_.lock, ext::Adopt{});
  const Next next = attend(guard);
  guard.release();
  return next;
}

/// Sees to whatever comes before messages.
Activation::Next Activation::attend(ext::BiasedGuard& guard) noexcept {
  cell_.waiting.store(false, std::memory_order_relaxed);  // A deferred send may have held it until now.
  Extra* const extra = find_extra(cell_);
  const Supervised* const supervised = extra != nullptr ? extra->supervised.get() : nullptr;
  if (cell_.life == Life::killed) {
    end(guard, ExitReason::killed);
  } else if (extra != nullptr && (extra->error || (supervised != nullptr && supervised->fall))) {
    supervised != nullptr && !supervised->dismissed ? fall(guard, *extra) : end(guard, ExitReason::failed);
  } else if (cell_.stage == Stage::starting) {
    start(guard);
    return Next::again;
  } else if (cell_.stage == Stage::unbuilt && supervised->rise) {
    rise(guard, *extra);
    return Next::again;
  } else if (cell_.stage == Stage::unbuilt) {
    !cell_.open() && !cell_.mailbox().has_messages() ? end(guard, ExitReason::stopped)
                                                     : leave(guard, Status::held);
  } else if (extra != nullptr && extra->deferred) {
    return await_deferred_send(guard, *extra);
  } else {
    cell_.attention = false;
    return Next::messages;
  }
  return Next::left;
}

/// Holds the actor until the message that it has left waiting is in.
Activation::Next Activation::await_deferred_send(ext::BiasedGuard& guard, Extra& extra) noexcept {
  const auto sent = [&] { return extra.deferred->to.load(std::memory_order_relaxed) == nullptr; };
  if (!sent()) {
    interrupted_ = false;
    publish(cell_, *extra.deferred);
    guard.unlock();
    // It can always be let in as an overdraft, so this gives no error.
    static_cast<void>(break_cycle(cell_, *extra.deferred, *extra.deferred->receiver));
    ext::KnownWait::parties_changed();
    guard.relock();
    if (sent() || interrupted_) return Next::again;
    leave(guard, Status::held);
    return Next::left;
  }
  ext::Ref<Sender> deferred = std::move(extra.deferred);
  guard.unlock();
  deferred = {};
  guard.relock();
  return Next::again;
}

void Activation::before_waiting() noexcept {
  if (consumed_ != 0 || cell_.status == Status::running) {
    const ext::BiasedGuard guard(cell_.lock);
    cell_.status = Status::suspended;
    if (cell_.attention) cancel_if_due();
    give_room(cell_);
  }
  if (construction_ != nullptr) [[unlikely]]
    hold_up_spawner();
}

void Activation::suspending() noexcept {
  if (ext::thief_is_waiting()) interrupted_ = turn_over_ = true;
  last_birth = 0;
  before_waiting();
}

void Cell::suspending() noexcept { activation->suspending(); }

}  // namespace weft::actor_detail
