// Every way into a mailbox but the common one.
#include <weft/actor/detail/post.hpp>
#include <weft/cancel.hpp>
#include <weft/ext/at_exit.hpp>

#include "actor/blocked.hpp"
#include "actor/census.hpp"
#include "actor/frame.hpp"
#include "actor/room.hpp"
#include "actor/survey.hpp"

namespace weft::actor_detail {

namespace {

/// With this many senders parked on a loop, the next handlers leave a debt and keep no stack.
constexpr std::size_t parked_senders_before_debts = 1024;

constexpr std::size_t queue_entries_searched_per_message = 16;

[[noreturn]] void throw_stopped(const Cell& cell) { throw ActorStopped(title(cell) + " has stopped"); }

void discard(Chunk& letter) noexcept {
  Record& record = letter.pop();
  record.ops->destroy(record);
  letter.free();
}

/// One try at a mailbox, under its lock.
class Attempt {
 public:
  Attempt(Cell& cell, const Draft& draft) : cell_(cell), draft_(draft), guard_(cell.lock) {
    cell.pool_references();  // See `protect_from_move`.
  }
  Attempt(const Attempt&) = delete;
  Attempt& operator=(const Attempt&) = delete;
  ~Attempt() {
    unlock_and_wake(cell_, guard_);
    bury(cell_, dropped_, DeadLetter::Reason::dropped);
  }

  bool open() const noexcept { return cell_.life == Cell::Life::open; }
  Extra& extra() { return extra_of(cell_); }
  Lane& lane() { return lane_of(cell_, extra(), draft_.ops.urgent); }
  Senders& senders() { return extra().senders[draft_.ops.urgent ? 1 : 0]; }
  WhenFull policy() { return draft_.ops.urgent ? WhenFull::wait : extra().options.when_full; }

  /// Lets the message in if there is room, or the policy makes some.
  bool enter() {
    const std::size_t bytes = weight(extra(), draft_.ops, draft_.message);
    while (!fits(extra(), lane(), bytes) || !senders().empty()) {
      Chunk* const oldest = policy() == WhenFull::drop_oldest ? evict(cell_, extra()) : nullptr;
      if (oldest == nullptr) return false;
      drop(*oldest);
    }
    force(false);
    return true;
  }

  /// Does what `send` does, up to the wait. False if it has come to that.
  bool settle() {
    if (!open()) throw_stopped(cell_);
    if (enter()) return true;
    if (policy() == WhenFull::wait) return false;
    if (policy() == WhenFull::reject) {
      ++extra().stats.rejected;
      throw MailboxFull("the mailbox of " + title(cell_) + " is full");
    }
    drop(seal(draft_));
    return true;
  }

  void force(bool as_signal) {
    if (cell_.plain && !draft_.ops.urgent) {
      const std::size_t size = draft_.ops.size;
      cell_.lane.chain.with_space(size).push(size, [&](void* place) { draft_.build(draft_, place); });
      --cell_.lane.room;
    } else {
      Extra& more = extra();
      Chunk& letter = seal(draft_);
      letter.signal = as_signal;
      admit(cell_, more, letter);
    }
  }

  void drop(Chunk& letter) noexcept {
    dropped_.push_back(letter);
    ++find_extra(cell_)->stats.dropped;
  }

  void queue(Sender& sender) {
    Senders& waiting = senders();
    sender.letter = &seal(draft_);
    waiting.push_back(sender);
    ++extra().stats.waiting;
  }

 private:
  Cell& cell_;
  const Draft& draft_;
  ext::BiasedGuard guard_;
  Chain dropped_;
};

/// False if the sender has been let in or refused.
bool withdraw(Cell& cell, Sender& sender) noexcept {
  Senders done;
  ext::BiasedGuard guard(cell.lock);
  if (sender.to.exchange(nullptr, std::memory_order_relaxed) == nullptr) return false;
  sender.unlink();
  sender.withdrawn = true;
  Extra& extra = *find_extra(cell);
  --extra.stats.waiting;
  // A large message may have stood in the way of small ones.
  admit_waiting(cell, extra, done);
  unlock_and_wake(cell, guard);
  resume(done);
  return true;
}

void wait_for_room(Cell& cell, Sender& sender, Shard* shard) {
  const auto kept = ext::Ref<Cell>::share(&cell);
  const ext::AtExit leaving([&] {
    if (shard != nullptr) --shard->parked_senders;
    if (sender.letter != nullptr) discard(*sender.letter);
  });
  if (shard != nullptr) ++shard->parked_senders;

  try {
    wait_as(sender.actor, sender, cell, [&] { sender.waiter->park([&] { return withdraw(cell, sender); }); });
  } catch (...) {
    // A deadlock that is seen before parking leaves the sender in the queue.
    if (sender.withdrawn || withdraw(cell, sender)) throw;
    sender.waiter->park_shielded();
  }
  if (sender.letter != nullptr) throw_stopped(cell);
}

bool may_leave_debt(Cell& actor, const Shard& shard) noexcept {
  if (shard.parked_senders < parked_senders_before_debts) return false;
  if (!actor.frame->delivering() || this_task::deadline() != never) return false;
  const ext::BiasedGuard guard(actor.lock);
  return !extra_of(actor).debt;
}

/// False, with the message untouched, if the sender must park after all.
bool leave_debt(Cell& actor, Cell& cell, const Draft& draft) {
  auto debt = ext::Ref<Sender>::adopt(new Sender(cell, &actor));
  {
    Attempt attempt(cell, draft);
    if (attempt.settle()) return true;
    if (at_ceiling(attempt.extra(), attempt.lane())) return false;
    attempt.queue(*debt);
    debt->retain();
    debt->debtor = ext::Ref<Cell>::share(&actor);
    debt->creditor = ext::Ref<Cell>::share(&cell);
  }
  const ext::BiasedGuard guard(actor.lock);
  find_extra(actor)->debt = std::move(debt);
  actor.frame->interrupt();
  return true;
}

/// The shortest cycle.
void send_to_self(Cell& cell, const Draft& draft) {
  cell.frame->before_waiting();
  if (Attempt attempt(cell, draft); attempt.open()) {
    if (attempt.settle()) return;
    if (at_ceiling(attempt.extra(), attempt.lane())) {
      throw Deadlock("deadlock: " + title(cell) + " sends to itself, and has reached its max_overdraft");
    }
    ++attempt.extra().stats.overdrafts;
    overdrafts().add();
    return attempt.force(false);
  }
  // An actor that keeps itself going with messages must be able to stop without failing.
  Chain refused;
  refused.push_back(seal(draft));
  bury(cell, refused, DeadLetter::Reason::stopped);
}

}  // namespace

Chunk& seal(const Draft& draft) {
  std::unique_ptr<Chunk, decltype([](Chunk* chunk) { chunk->free(); })> letter(Chunk::make(draft.ops.size));
  letter->push(draft.ops.size, [&](void* place) { draft.build(draft, place); });
  return *letter.release();
}

void send_slow(Cell& cell, const Draft& draft, bool asking) {
  Cell* const actor = asking ? nullptr : running_actor();
  if (actor == &cell) return send_to_self(cell, draft);
  Shard* const shard = ext::current_loop() != nullptr ? &local_shard() : nullptr;
  if (asking && &cell == contested) {
    if (shard != nullptr && !draft.ops.urgent && shard->convoy.join(cell, draft)) return;
    contested = nullptr;
  }
  if (actor != nullptr && may_leave_debt(*actor, *shard) && leave_debt(*actor, cell, draft)) return;

  Waiter waiter({awaited_room, &cell});
  // An ask is an edge of the wait graph already.
  Sender sender(cell, asking ? nullptr : owning_actor());
  sender.waiter = &waiter;
  std::size_t search_depth = 0;
  {
    Attempt attempt(cell, draft);
    if (attempt.settle()) return;
    // An actor that is buried in the run queue would otherwise collect a parked sender from all above it.
    if (cell.frame == nullptr && attempt.senders().empty())
      search_depth = queue_entries_searched_per_message * static_cast<std::size_t>(cell.lane.capacity);
    attempt.queue(sender);
  }
  if (search_depth != 0) ext::hasten(cell, search_depth);
  wait_for_room(cell, sender, shard);
}

SendResult try_send_slow(Cell& cell, const Draft& draft) {
  if (running_actor() == &cell) cell.frame->before_waiting();
  Attempt attempt(cell, draft);
  if (!attempt.open()) return SendResult(SendResult::was_stopped);
  return SendResult(attempt.enter() ? SendResult::was_accepted : SendResult::was_full);
}

bool signal(Cell& cell, const Draft& draft) {
  Attempt attempt(cell, draft);
  if (attempt.open()) attempt.force(true);
  return attempt.open();
}

}  // namespace weft::actor_detail
