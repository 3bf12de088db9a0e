// One dispatch of an actor: its messages, and the choice of what comes next.
#include "actor/frame.hpp"

#include "actor/idle.hpp"
#include "actor/mailbox.hpp"
#include "actor/waits.hpp"

namespace weft::actor_detail {

using Life = Cell::Life;
using Status = Cell::Status;

/// Ends the frame. An actor that stays busy is queued again.
void Frame::leave(Locked& locked, Status status, ext::Turn turn) noexcept {
  cell_.frame = nullptr;
  if (cell_.has_children()) [[unlikely]]
    extra_of(cell_).pinned = loop_;
  if (status == Status::busy) return cell_.wake(locked.guard(), turn);
  cell_.status = status;
  locked.unlock();
}

inline void Frame::give_room(Locked& locked) noexcept {
  cell_.lane.room += std::exchange(consumed_, 0);
  Extra* const extra = find_extra(cell_);
  if (extra == nullptr || extra->stats.waiting == 0) [[likely]]
    return;
  Senders done;
  admit_waiting(cell_, *extra, done);
  locked.unlock();
  resume(done);
  locked.relock();
}

/// Fills the batch: with one message if it is urgent, unstashed or from a careful mailbox, else with all.
inline void Frame::take(Locked& locked, Extra* extra) noexcept {
  interrupted_.store(false, std::memory_order_relaxed);
  unit_ = 0;
  if (extra != nullptr) [[unlikely]] {
    const bool urgent = !extra->urgent.chain.empty();
    if (!urgent && !extra->replay.empty()) {
      --extra->stats.stashed;
      return batch_.push_back(extra->replay.pop_front());
    }
    if (urgent || extra->careful) {
      batch_.push_back(take_one(cell_, *extra, urgent));
      return give_room(locked);
    }
  }
  unit_ = 1;
  batch_.prepend(cell_.lane.chain);
}

inline void Frame::deliver_batch() noexcept {
  delivering_ = true;
  try {
    for (bool more = true; more && !batch_.empty();) {
      Chunk& chunk = batch_.front();
      __builtin_prefetch(chunk.next);
      while (more && !chunk.empty()) {
        Record& record = chunk.pop();
        consumed_ += unit_;
        record.ops->deliver(cell_, record);
        if (!ext::spend_budget()) [[unlikely]]
          turn_over_ = true;
        more = !turn_over_ && !interrupted_.load(std::memory_order_relaxed);
      }
      if (chunk.empty()) batch_.pop_front().free();
    }
  } catch (...) {
    if (batch_.front().empty()) batch_.pop_front().free();
    note_failure();
  }
  delivering_ = false;
}

void Frame::dispatch() noexcept {
  ext::Strand strand(cell_, &cell_);
  Locked locked(cell_);
  cell_.frame = this;
  strand_ = &strand;
  for (;;) {
    Extra* extra = find_extra(cell_);
    if (extra != nullptr || !cell_.plain || cell_.start_due) [[unlikely]] {
      const Next next = attend(locked, extra);
      if (next == Next::left) return;
      if (next == Next::again) continue;
    }
    if (!has_messages(cell_)) {
      if (cell_.life != Life::open || cell_.references.load(std::memory_order_acquire) == 0) {
        return end(locked, ExitReason::stopped);
      }
      if (extra == nullptr || !set_idle_timer(cell_, *extra, locked)) return leave(locked, Status::idle);
      continue;
    }
    if (turn_over_) return leave(locked, Status::busy);
    take(locked, extra);
    locked.unlock();
    deliver_batch();
    locked.relock();
    cell_.lane.chain.prepend(batch_);
    give_room(locked);
  }
}

/// Sees to whatever comes before messages.
Frame::Next Frame::attend(Locked& locked, Extra* extra) noexcept {
  if (extra != nullptr && extra->debt && cell_.waits_for.load(std::memory_order_relaxed) != nullptr) {
    cell_.waits_for.store(nullptr, std::memory_order_relaxed);
  }
  if (cell_.life == Life::killed) {
    end(locked, ExitReason::killed);
  } else if (extra != nullptr && (extra->error || (extra->supervised && extra->supervised->fall))) {
    extra->supervised && !extra->supervised->dismissed ? fall(locked, *extra)
                                                       : end(locked, ExitReason::failed);
  } else if (!cell_.built) {
    if (extra->supervised->rise) return rise(locked, *extra);
    cell_.life == Life::draining && !has_messages(cell_) ? end(locked, ExitReason::stopped)
                                                         : leave(locked, Status::held);
  } else if (cell_.start_due) {
    start(locked);
    return Next::again;
  } else {
    return extra != nullptr && extra->debt ? settle_debt(locked, *extra) : Next::messages;
  }
  return Next::left;
}

/// Holds the actor until the message that it has left waiting is in.
Frame::Next Frame::settle_debt(Locked& locked, Extra& extra) noexcept {
  const auto paid = [&] { return extra.debt->to.load(std::memory_order_relaxed) == nullptr; };
  if (!paid()) {
    interrupted_.store(false, std::memory_order_relaxed);
    publish(cell_, *extra.debt);
    locked.unlock();
    static_cast<void>(break_cycle(cell_, *extra.debt->creditor));  // A debt can always be overdrawn.
    locked.relock();
    if (paid() || interrupted_.load(std::memory_order_relaxed)) return Next::again;
    leave(locked, Status::held);
    return Next::left;
  }
  ext::Ref<Sender> debt = std::move(extra.debt);
  locked.unlock();
  debt = {};
  locked.relock();
  return Next::again;
}

void Frame::before_waiting() noexcept {
  if (consumed_ != 0) {
    Locked locked(cell_);
    give_room(locked);
  }
  if (spawner_ != nullptr && !spawn_wait_) [[unlikely]] {
    spawner_->frame->before_waiting();
    publish(*spawner_, spawn_wait_.emplace(Wait::Kind::spawn, cell_));
  }
}

void Frame::suspending() noexcept {
  turn_over_ = true;
  before_waiting();
}

}  // namespace weft::actor_detail
