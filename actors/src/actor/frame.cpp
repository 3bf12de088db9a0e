// One dispatch of an actor: its messages, and the choice of what comes next.
#include "actor/frame.hpp"

#include "actor/idle.hpp"
#include "actor/mailbox.hpp"
#include "actor/waits.hpp"

namespace weft::actor_detail {

using Life = Cell::Life;
using Status = Cell::Status;

namespace {

/// After so many waits in one frame, an actor goes back into the queue even if no loop is there to steal it.
constexpr int most_suspensions = 16;

/// Whether there is more to the actor, for now, than the messages in its ordinary lane. Under its lock.
[[gnu::always_inline]] inline bool needs_attention(const Cell& cell) noexcept {
  if (!cell.plain) return true;
  const Extra* const extra = find_extra(cell);
  if (extra == nullptr) [[likely]]
    return false;
  return extra->stats.waiting != 0 || extra->error || extra->debt || !extra->urgent.chain.empty() ||
         !extra->replay.empty() || has_idle_timeout(*extra) ||
         (extra->supervised && (extra->supervised->fall || !cell.built));
}

}  // namespace

/// Ends the frame. An actor that stays busy is queued again.
void Frame::leave(ext::BiasedGuard& guard, Status status, ext::Turn turn) noexcept {
  cell_.frame = nullptr;
  if (cell_.has_children()) [[unlikely]]
    extra_of(cell_).pinned.store(loop_, std::memory_order_release);
  if (status == Status::busy) return cell_.wake(guard, turn);
  cell_.status = status;
  guard.unlock();
}

inline void Frame::give_room(ext::BiasedGuard& guard) noexcept {
  cell_.lane.room += std::exchange(consumed_, 0);
  Extra* const extra = find_extra(cell_);
  if (extra == nullptr || extra->stats.waiting == 0) [[likely]]
    return;
  Senders done;
  admit_waiting(cell_, *extra, done);
  if (done.empty()) return;
  guard.unlock();
  resume(done);
  guard.relock();
}

/// Fills the batch: with all messages, or with one if it is urgent, unstashed or from a careful mailbox. That
/// one has no room to give back.
inline void Frame::take(ext::BiasedGuard& guard, Extra* extra) noexcept {
  interrupted_.store(false, std::memory_order_relaxed);
  last_birth = 0;
  if (extra != nullptr) [[unlikely]] {
    const bool urgent = !extra->urgent.chain.empty();
    if (!urgent && !extra->replay.empty()) {
      --extra->stats.stashed;
      consumed_ = -1;
      return batch_.push_back(extra->replay.pop_front());
    }
    if (urgent || extra->careful) {
      batch_.push_back(take_one(cell_, *extra, urgent));
      give_room(guard);
      consumed_ = -1;
      return;
    }
  }
  batch_.prepend(cell_.lane.chain);
}

/// Returns the record's size.
[[gnu::always_inline]] inline std::size_t Frame::deliver(Record& record) noexcept {
  const RecordOps& ops = *record.ops;
  ++consumed_;
  try {
    return ops.deliver(cell_, record);
  } catch (...) {
    note_failure();
    interrupt();
    return ops.size;
  }
}

/// False if the batch must stop here.
[[gnu::always_inline]] inline bool Frame::deliver_chunk(Chunk& chunk) noexcept {
  const std::size_t end = chunk.end;
  std::size_t at = chunk.begin;
  bool more = true;
  while (more && at != end) {
    at += deliver(chunk.record_at(at));
    if (!ext::spend_budget()) [[unlikely]]
      end_turn();
    more = !interrupted_.load(std::memory_order_relaxed);
  }
  chunk.begin = static_cast<std::uint16_t>(at);
  return more;
}

[[gnu::noinline]] void Frame::deliver_batch() noexcept {
  delivering_ = true;
  for (bool more = true; more && !batch_.empty();) {
    Chunk& chunk = batch_.front();
    __builtin_prefetch(chunk.next);
    more = deliver_chunk(chunk);
    if (chunk.empty()) batch_.pop_front().free();
  }
  delivering_ = false;
}

/// All of most frames: `on_start`, one message or one batch. False if there is more to do. It is given its
/// own cell, which the compiler then need not fetch again after each call.
[[gnu::always_inline]] inline bool Frame::run_briefly(Cell& cell) noexcept {
  Chunk* lone = nullptr;
  {
    const ext::BiasedGuard guard(cell.lock);
    cell.frame = this;
    if (needs_attention(cell)) [[unlikely]] {
      cell.waiting.store(false, std::memory_order_relaxed);  // A debt may have held it until now.
      return false;
    }
    if (!cell.start_due) {
      lone = cell.lane.chain.pop_lone_record();
      if (lone == nullptr) batch_.prepend(cell.lane.chain);
    }
  }
  if (lone != nullptr) [[likely]] {
    delivering_ = true;
    deliver(lone->front());
    delivering_ = false;
    lone->free();
  } else if (cell.start_due) {
    start();
  } else if (!batch_.empty()) {
    deliver_batch();
    if (!batch_.empty()) return false;
  }
  {
    const ext::BiasedGuard guard(cell.lock);
    if (!cell.lane.chain.empty() || needs_attention(cell) || cell.has_children()) [[unlikely]]
      return false;
    if (cell.referenced()) [[likely]] {
      cell.lane.room += consumed_;
      cell.frame = nullptr;
      cell.status = Status::idle;
      return true;
    }
    if (find_extra(cell) != nullptr || cell.actor_class().on_stop != nullptr) return false;
    cell.lane.room += consumed_;
    cell.refuse_messages();
    winding_down_ = true;
    strand_ = nullptr;
  }
  end_unnoticed();
  return true;
}

void Cell::dispatch(Runnable& self) noexcept {
  auto& cell = static_cast<Cell&>(self);
  ext::Strand strand(cell, &cell);
  Frame frame(cell, &strand);
  if (!frame.run_briefly(cell)) frame.run();
}

void Frame::run() noexcept {
  ext::BiasedGuard guard(cell_.lock);
  for (;;) {
    cell_.lane.chain.prepend(batch_);
    give_room(guard);
    cell_.waiting.store(false, std::memory_order_relaxed);  // As `settle_debt` may have left it.
    Extra* extra = find_extra(cell_);
    if (needs_attention(cell_) || cell_.start_due) [[unlikely]] {
      const Next next = attend(guard, extra);
      if (next == Next::left) return;
      if (next == Next::again) continue;
    }
    if (!has_messages(cell_)) {
      if (cell_.life != Life::open || !cell_.referenced()) {
        return end(guard, ExitReason::stopped);
      }
      if (extra == nullptr || !set_idle_timer(cell_, *extra, guard)) return leave(guard, Status::idle);
      continue;
    }
    if (turn_over_) return leave(guard, Status::busy);
    take(guard, extra);
    guard.unlock();
    deliver_batch();
    guard.relock();
  }
}

/// Sees to whatever comes before messages.
Frame::Next Frame::attend(ext::BiasedGuard& guard, Extra* extra) noexcept {
  if (cell_.life == Life::killed) {
    end(guard, ExitReason::killed);
  } else if (extra != nullptr && (extra->error || (extra->supervised && extra->supervised->fall))) {
    extra->supervised && !extra->supervised->dismissed ? fall(guard, *extra) : end(guard, ExitReason::failed);
  } else if (!cell_.built) {
    if (extra->supervised->rise) return rise(guard, *extra);
    cell_.life == Life::draining && !has_messages(cell_) ? end(guard, ExitReason::stopped)
                                                         : leave(guard, Status::held);
  } else if (cell_.start_due) {
    guard.unlock();
    start();
    guard.relock();
    return Next::again;
  } else {
    return extra != nullptr && extra->debt ? settle_debt(guard, *extra) : Next::messages;
  }
  return Next::left;
}

/// Holds the actor until the message that it has left waiting is in.
Frame::Next Frame::settle_debt(ext::BiasedGuard& guard, Extra& extra) noexcept {
  const auto paid = [&] { return extra.debt->to.load(std::memory_order_relaxed) == nullptr; };
  if (!paid()) {
    interrupted_.store(false, std::memory_order_relaxed);
    publish(cell_, *extra.debt);
    guard.unlock();
    static_cast<void>(
        break_cycle(cell_, *extra.debt, *extra.debt->creditor));  // A debt can always be overdrawn.
    guard.relock();
    if (paid() || interrupted_.load(std::memory_order_relaxed)) return Next::again;
    leave(guard, Status::held);
    return Next::left;
  }
  ext::Ref<Sender> debt = std::move(extra.debt);
  guard.unlock();
  debt = {};
  guard.relock();
  return Next::again;
}

void Frame::before_waiting() noexcept {
  if (consumed_ != 0) {
    ext::BiasedGuard guard(cell_.lock);
    give_room(guard);
  }
  if (spawner_ == nullptr || spawn_wait_) [[likely]]
    return;
  if (Cell* const spawner = as_actor(spawner_)) {
    spawner->frame->before_waiting();
    publish(*spawner, spawn_wait_.emplace(Wait::Kind::spawn, cell_));
  }
}

void Frame::suspending() noexcept {
  if (++suspensions_ >= most_suspensions || ext::any_loop_idle()) end_turn();
  last_birth = 0;
  before_waiting();
}

}  // namespace weft::actor_detail
