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
[[gnu::always_inline]] inline void Activation::depart(ext::BiasedGuard& guard, Status status,
                                                      ext::Turn turn) noexcept {
  assert(cell_.activation == this && batch_.empty());
  cell_.activation = nullptr;
  if (cell_.has_children()) [[unlikely]]
    extra_of(cell_).pinned.store(loop_, std::memory_order_release);
  if (status == Status::queued) return cell_.wake(guard, turn);
  cell_.status = status;
  guard.unlock();
}

void Activation::leave(ext::BiasedGuard& guard, Status status, ext::Turn turn) noexcept {
  depart(guard, status, turn);
}

[[gnu::always_inline]] inline void Activation::give_room(ext::BiasedGuard& guard) noexcept {
  if (cell_.mailbox().free(std::exchange(consumed_, 0))) [[unlikely]]
    admit_waiting(guard);
}

void Activation::admit_waiting(ext::BiasedGuard& guard) noexcept {
  Senders done;
  cell_.mailbox().admit_waiting(done);
  if (done.empty()) return;
  guard.unlock();
  resume(done);
  guard.relock();
}

[[gnu::always_inline]] inline void Activation::deliver_batch() noexcept {
  Cell& cell = cell_;
  do {
    Chunk& chunk = batch_.front();
    const std::size_t end = chunk.end;
    std::size_t at = chunk.begin;
    do {
      const RecordOps& ops = *chunk.record_at(at).ops;
      ++consumed_;
      try {
        at += ops.deliver(cell, chunk.record_at(at));
      } catch (...) {
        note_failure();
        at += ops.size;
      }
      if (!ext::spend_budget()) [[unlikely]]
        interrupted_ = turn_over_ = true;
    } while (at != end && !interrupted_);
    if (at != end) [[unlikely]] {
      chunk.begin = static_cast<std::uint16_t>(at);
      return;
    }
    batch_.pop_front().free();
  } while (!batch_.empty() && !interrupted_);
}

/// After a direct ask, all that remains to do is left to a dispatch, so that the asker need not wait for it.
template <bool Direct>
[[gnu::always_inline]] inline void Activation::run(ext::BiasedGuard& guard) noexcept {
  Cell& cell = cell_;
  Mailbox& mailbox = cell.mailbox();
  for (;;) {
    if (cell.attention) [[unlikely]] {
      if (Direct) break;
      const Next next = attend(guard);
      if (next == Next::left) return;
      if (next == Next::again) continue;
    }
    if (!mailbox.has_messages()) {
      if (!cell.open() || !cell.referenced()) [[unlikely]] {
        if (Direct) break;
        return end(guard, ExitReason::stopped);
      }
      Extra* const extra = find_extra(cell);
      if (extra != nullptr && set_idle_timer(cell, *extra, guard)) [[unlikely]]
        continue;
      return depart(guard, Status::idle, {});
    }
    if (Direct || turn_over_) [[unlikely]]
      break;
    cell.status = Status::running;
    interrupted_ = false;
    last_birth = 0;
    const std::int32_t roomless = mailbox.take(batch_);
    give_room(guard);
    consumed_ = -roomless;
    guard.unlock();
    deliver_batch();
    guard.relock();
    if (!batch_.empty()) [[unlikely]]
      mailbox.put_back(batch_);
    give_room(guard);
  }
  leave(guard, Status::queued, Direct ? ext::Turn::next : ext::Turn::later);
}

void Activation::dispatch(ext::Runnable& self) noexcept {
  auto& cell = static_cast<Cell&>(self);
  ext::Strand strand(cell, &cell, priority_of(cell));
  Activation activation(cell, &strand);
  ext::BiasedGuard guard(cell.lock);
  assert(cell.status == Status::queued && cell.activation == nullptr && may_run_here(cell));
  cell.activation = &activation;
  activation.run<false>(guard);
}

/// Makes an idle actor this activation's. One that is running elsewhere will probably be idle in a moment,
/// which is far cheaper than a reply from another thread.
[[gnu::always_inline]] inline bool Activation::claim() noexcept {
  for (int attempt = 0;; ++attempt) {
    ext::BiasedGuard guard(cell_.lock);
    if (cell_.status == Status::idle) [[likely]] {
      if (cell_.shard->loop != loop_ && !ext::shares_runtime(*cell_.shard->loop)) [[unlikely]]
        return false;
      if (const Extra* const extra = find_extra(cell_)) [[unlikely]] {
        if (extra->options.manual_demand || !may_run_here(cell_)) return false;
        strand_->set_priority(priority_of(cell_));
      }
      cell_.status = Status::running;
      cell_.activation = this;
      return true;
    }
    if (cell_.status != Status::running || cell_.mailbox().has_messages() ||
        attempt == detail::tuning::ask_retries)
      return false;
    guard.unlock();
    ext::pause_for_other_thread(attempt);
  }
}

void Activation::answer(void* pending) noexcept {
  DirectAsk& ask = *static_cast<DirectAsk*>(pending);
  Cell& cell = ask.cell;
  ext::Strand strand(cell, &cell);
  Activation activation(cell, &strand);
  activation.direct_ = true;
  activation.asker_ = ask.asker;
  if (!activation.claim()) return;
  ask.call_handler(ask);
  ext::BiasedGuard guard(cell.lock);
  activation.run<true>(guard);
}

bool Activation::asked_by_task() const noexcept {
  return direct_ && (asker_ == nullptr || asker_->class_tag() != &Cell::tag);
}

/// Sees to whatever comes before messages.
Activation::Next Activation::attend(ext::BiasedGuard& guard) noexcept {
  cell_.waiting.store(false, std::memory_order_relaxed);  // A deferred send may have held it until now.
  cell_.status = Status::running;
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
    ext::BiasedGuard guard(cell_.lock);
    cell_.status = Status::suspended;
    give_room(guard);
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
