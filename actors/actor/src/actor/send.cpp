// What a sender does when a mailbox is not plain, or has no room.
#include <weft/actor/behaviour.hpp>
#include <weft/actor/detail/post.hpp>
#include <weft/cancel.hpp>
#include <weft/ext/at_exit.hpp>

#include "actor/census.hpp"
#include "actor/survey.hpp"
#include "actor/waits.hpp"

namespace weft::actor_detail {

using Limit = Mailbox::Limit;

constinit thread_local std::size_t bytes_sent = 0;

namespace {

/// With this many senders parked on a loop, the next handlers defer their sends and keep no stack.
constexpr std::size_t most_parked_senders = 1024;

[[noreturn]] void throw_stopped(const Cell& cell) { throw ActorStopped(title(cell) + " has stopped"); }

/// Does what `send` does, up to the wait. False if it has come to that.
bool offer(Cell& cell, MailboxAccess& mailbox, const Draft& draft) {
  if (!cell.open()) throw_stopped(cell);
  return mailbox->admit(draft, Limit::capacity) || mailbox->overflow(draft, mailbox.dropped, false);
}

void wait_for_room(Cell& cell, Sender& sender, Shard* shard) {
  const auto kept = ext::Ref<Cell>::share(&cell);
  const ext::AtExit leaving([&] {
    if (shard != nullptr) --shard->parked_senders;
    if (sender.letter == nullptr) return;
    Record& record = sender.letter->pop();
    record.ops->destroy(record);
    sender.letter->free();
  });
  if (shard != nullptr) ++shard->parked_senders;

  const auto withdraw = [&] {
    MailboxAccess mailbox(cell);
    return mailbox->withdraw(sender, mailbox.done);
  };
  try {
    wait_as(sender.actor, sender, cell, [&] { RoomWait(sender).park(*sender.waiter, withdraw); });
  } catch (...) {
    // A deadlock that is seen before parking leaves the sender in the queue.
    if (sender.withdrawn || withdraw()) throw;
    sender.waiter->park_shielded();
  }
  if (sender.letter != nullptr) throw_stopped(cell);
}

/// False, with the message untouched, if the sender must park after all.
bool defer_send(Cell& actor, Cell& cell, const Draft& draft) {
  if (!actor.activation->delivering() || this_task::deadline() != never) return false;
  if (const ext::BiasedGuard guard(actor.lock); extra_of(actor).deferred) return false;
  auto sender = ext::Ref<Sender>::adopt(new Sender(cell, &actor));
  {
    MailboxAccess mailbox(cell);
    if (offer(cell, mailbox, draft)) return true;
    if (mailbox->at_ceiling(draft)) return false;
    mailbox->queue(*sender, draft);
    sender->retain();
    sender->held_actor = ext::Ref<Cell>::share(&actor);
    sender->receiver = ext::Ref<Cell>::share(&cell);
  }
  ext::BiasedGuard guard(actor.lock);
  find_extra(actor)->deferred = std::move(sender);
  alert(actor, guard);
  return true;
}

/// The shortest cycle.
void send_to_self(Cell& cell, const Draft& draft) {
  cell.activation->before_waiting();
  if (MailboxAccess mailbox(cell); cell.open()) {
    if (offer(cell, mailbox, draft)) return;
    if (mailbox->admit(draft, Limit::ceiling)) return mailbox->count_overdraft();
    throw Deadlock("deadlock: " + title(cell) + " sends to itself, and has reached its max_overdraft");
  }
  // An actor that keeps itself going with messages must be able to stop without failing.
  Chain refused;
  refused.push_back(seal(draft));
  bury(cell, refused, DeadLetter::Reason::stopped);
}

}  // namespace

MailboxAccess::~MailboxAccess() {
  const bool wakes = cell_.status == Cell::Status::idle && cell_.mailbox().has_messages();
  wakes ? cell_.wake(guard_) : guard_.unlock();
  if (!done.empty()) resume(done);
  if (!dropped.empty()) bury(cell_, dropped, DeadLetter::Reason::dropped);
}

void resume(Senders& done) noexcept {
  while (Sender* sender = done.pop_front()) {
    if (sender->waiter != nullptr) {
      sender->waiter->wake();
      continue;
    }
    const auto unparked = ext::Ref<Sender>::adopt(sender);
    const ext::Ref<Cell> actor = std::move(sender->held_actor);
    if (!actor) continue;
    ext::BiasedGuard guard(actor->lock);
    if (actor->status == Cell::Status::held) actor->wake(guard);
  }
}

ext::Ref<Cell> finish_checkpoint(Cell& cell, bool must_yield) {
  auto kept = ext::Ref<Cell>::share(&cell);
  detail::checkpoint_slow(must_yield);
  return kept;
}

Chunk& seal(const Draft& draft) {
  return Chunk::holding(draft.ops.size, [&](void* place) { draft.build(draft, place); });
}

void send_slow(Cell& cell, const Draft& draft, bool asking) {
  Cell* const owner = asking ? nullptr : owning_actor();  // An ask is its actor's edge already.
  Cell* const actor = owner != nullptr && &ext::RunContext::current()->work() == owner ? owner : nullptr;
  if (actor == &cell) return send_to_self(cell, draft);
  Shard* const shard = ext::current_loop() != nullptr ? &local_shard() : nullptr;
  if (actor != nullptr && shard->parked_senders >= most_parked_senders && defer_send(*actor, cell, draft))
    return;

  Waiter waiter({awaited_room, &cell});
  Sender sender(cell, owner);
  sender.waiter = &waiter;
  if (asking) sender.kind = Wait::Kind::ask;  // An overdraft would not end its wait.
  sender.posted.store(true, std::memory_order_relaxed);
  {
    MailboxAccess mailbox(cell);
    if (offer(cell, mailbox, draft)) return;
    mailbox->queue(sender, draft);
  }
  wait_for_room(cell, sender, shard);
}

SendResult try_send_slow(Cell& cell, const Draft& draft) {
  if (running_actor() == &cell) cell.activation->before_waiting();
  MailboxAccess mailbox(cell);
  if (!cell.open()) return SendResult(SendResult::was_stopped);
  const bool in = mailbox->admit(draft, Limit::capacity) || mailbox->overflow(draft, mailbox.dropped, true);
  return SendResult(in ? SendResult::was_accepted : SendResult::was_full);
}

bool signal(Cell& cell, const Draft& draft) {
  const MailboxAccess mailbox(cell);
  return cell.open() && mailbox->admit(draft, Limit::none, true);
}

void send_for_timer(Cell& cell, const Draft& draft) {
  const MailboxAccess mailbox(cell);
  if (!cell.open() || (mailbox->waiting_timers() == 0 && mailbox->admit(draft, Limit::ceiling, true))) return;
  auto sender = ext::Ref<Sender>::adopt(new Sender(cell, nullptr));
  mailbox->queue(*sender, draft);
  sender->retain();
}

void stash(Cell& cell, const Draft& draft) {
  Chunk& letter = seal(draft);
  MailboxAccess mailbox(cell);
  if (mailbox->stash(letter)) return;
  mailbox.dropped.push_back(letter);
  throw StashFull(
      "more than " + std::to_string(find_extra(cell)->options.stash_capacity) +
      " messages, or too many bytes, were set aside: raise stash_capacity or max_overdraft_bytes");
}

}  // namespace weft::actor_detail

void weft::this_actor::unstash() {
  actor_detail::Cell& cell = actor_detail::current_actor("this_actor::unstash");
  ext::BiasedGuard guard(cell.lock);
  if (cell.mailbox().unstash()) alert(cell, guard);
}

void weft::this_actor::request(std::size_t count) {
  actor_detail::MailboxAccess mailbox(actor_detail::current_actor("this_actor::request"));
  mailbox->request(count);
  mailbox->admit_waiting(mailbox.done);
}
