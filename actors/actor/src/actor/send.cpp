// What a sender does when a mailbox is not plain, or has no room.
#include <weft/actor/behaviour.hpp>
#include <weft/actor/detail/post.hpp>
#include <weft/cancel.hpp>
#include <weft/ext/at_exit.hpp>

#include "actor/actor_list.hpp"
#include "actor/inspect.hpp"
#include "actor/waits.hpp"

namespace weft::actor_detail {

using Limit = Mailbox::Limit;

constinit thread_local std::size_t bytes_sent = 0;

namespace {

/// With this many senders parked on a loop, the next handlers defer their sends and keep no stack.
constexpr std::size_t most_parked_senders = 1024;

[[noreturn]] void throw_stopped(const ActorCell& cell) { throw ActorStopped(title(cell) + " has stopped"); }

/// Does what `send` does, up to the wait. False if it has come to that.
bool offer(ActorCell& cell, MailboxAccess& mailbox, const PendingSend& pending) {
  if (!cell.open()) throw_stopped(cell);
  return mailbox->admit(pending, Limit::capacity) || mailbox->overflow(pending, mailbox.dropped, false);
}

void wait_for_room(ActorCell& cell, Sender& sender, ActorList* list) {
  const auto kept = ext::Ref<ActorCell>::share(&cell);
  const ext::AtExit leaving([&] {
    if (list != nullptr) --list->parked_senders;
    if (sender.chunk == nullptr) return;
    Envelope& envelope = sender.chunk->pop();
    envelope.ops->destroy(envelope);
    sender.chunk->free();
  });
  if (list != nullptr) ++list->parked_senders;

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
  if (sender.chunk != nullptr) throw_stopped(cell);
}

/// False, with the message untouched, if the sender must park after all.
bool defer_send(ActorCell& actor, ActorCell& cell, const PendingSend& pending) {
  if (!actor.activation->delivering() || this_task::deadline() != never) return false;
  if (const ext::BiasedGuard guard(actor.lock); cold_state_of(actor).deferred) return false;
  auto sender = ext::Ref<Sender>::adopt(new Sender(cell, &actor));
  {
    MailboxAccess mailbox(cell);
    if (offer(cell, mailbox, pending)) return true;
    if (mailbox->at_ceiling(pending)) return false;
    mailbox->queue(*sender, pending);
    sender->retain();
    sender->held_actor = ext::Ref<ActorCell>::share(&actor);
    sender->receiver = ext::Ref<ActorCell>::share(&cell);
  }
  ext::BiasedGuard guard(actor.lock);
  find_cold_state(actor)->deferred = std::move(sender);
  notify_control(actor, guard);
  return true;
}

/// The shortest cycle.
void send_to_self(ActorCell& cell, const PendingSend& pending) {
  cell.activation->before_waiting();
  if (MailboxAccess mailbox(cell); cell.open()) {
    if (offer(cell, mailbox, pending)) return;
    if (mailbox->admit(pending, Limit::ceiling)) return mailbox->count_overdraft();
    throw Deadlock("deadlock: " + title(cell) + " sends to itself, and has reached its max_overdraft");
  }
  // An actor that keeps itself going with messages must be able to stop without failing.
  ChunkQueue refused;
  refused.push_back(chunk_for(pending));
  make_dead_letters(cell, refused, DeadLetter::Reason::stopped);
}

}  // namespace

MailboxAccess::~MailboxAccess() {
  const bool wakes = cell_.status == ActorCell::Status::idle && cell_.mailbox().has_messages();
  wakes ? cell_.wake(guard_) : guard_.unlock();
  if (!done.empty()) resume(done);
  if (!dropped.empty()) make_dead_letters(cell_, dropped, DeadLetter::Reason::dropped);
}

void resume(Senders& done) noexcept {
  while (Sender* sender = done.pop_front()) {
    if (sender->waiter != nullptr) {
      sender->waiter->wake();
      continue;
    }
    const auto never_parked = ext::Ref<Sender>::adopt(sender);
    const ext::Ref<ActorCell> actor = std::move(sender->held_actor);
    if (!actor) continue;
    ext::BiasedGuard guard(actor->lock);
    if (actor->status == ActorCell::Status::held) actor->wake(guard);
  }
}

ext::Ref<ActorCell> finish_checkpoint(ActorCell& cell, bool must_yield) {
  auto kept = ext::Ref<ActorCell>::share(&cell);
  detail::checkpoint_slow(must_yield);
  return kept;
}

Chunk& chunk_for(const PendingSend& pending) {
  return Chunk::holding(pending.ops.size, [&](void* place) { pending.build(pending, place); });
}

void send_slow(ActorCell& cell, const PendingSend& pending, bool asking) {
  ActorCell* const owner = asking ? nullptr : owning_actor();  // An ask is its actor's edge already.
  ActorCell* const actor = owner != nullptr && &ext::RunContext::current()->work() == owner ? owner : nullptr;
  if (actor == &cell) return send_to_self(cell, pending);
  ActorList* const list = ext::current_loop() != nullptr ? &local_list() : nullptr;
  if (actor != nullptr && list->parked_senders >= most_parked_senders && defer_send(*actor, cell, pending))
    return;

  Waiter waiter({awaited_room, &cell});
  Sender sender(cell, owner);
  sender.waiter = &waiter;
  if (asking) sender.kind = Wait::Kind::ask;  // An overdraft would not end its wait.
  sender.posted.store(true, std::memory_order_relaxed);
  {
    MailboxAccess mailbox(cell);
    if (offer(cell, mailbox, pending)) return;
    mailbox->queue(sender, pending);
  }
  wait_for_room(cell, sender, list);
}

SendResult try_send_slow(ActorCell& cell, const PendingSend& pending) {
  if (running_actor() == &cell) cell.activation->before_waiting();
  MailboxAccess mailbox(cell);
  if (!cell.open()) return SendResult(SendResult::was_stopped);
  const bool in =
      mailbox->admit(pending, Limit::capacity) || mailbox->overflow(pending, mailbox.dropped, true);
  return SendResult(in ? SendResult::was_accepted : SendResult::was_full);
}

bool signal(ActorCell& cell, const PendingSend& pending) {
  const MailboxAccess mailbox(cell);
  return cell.open() && mailbox->admit(pending, Limit::none, true);
}

void send_for_timer(ActorCell& cell, const PendingSend& pending) {
  const MailboxAccess mailbox(cell);
  if (!cell.open() || (mailbox->waiting_timers() == 0 && mailbox->admit(pending, Limit::ceiling, true)))
    return;
  auto sender = ext::Ref<Sender>::adopt(new Sender(cell, nullptr));
  mailbox->queue(*sender, pending);
  sender->retain();
}

void stash(ActorCell& cell, const PendingSend& pending) {
  Chunk& chunk = chunk_for(pending);
  MailboxAccess mailbox(cell);
  if (mailbox->stash(chunk)) return;
  mailbox.dropped.push_back(chunk);
  throw StashFull(
      "more than " + std::to_string(find_cold_state(cell)->options.stash_capacity) +
      " messages, or too many bytes, were set aside: raise stash_capacity or max_overdraft_bytes");
}

}  // namespace weft::actor_detail

void weft::this_actor::unstash() {
  actor_detail::ActorCell& cell = actor_detail::current_actor("this_actor::unstash");
  ext::BiasedGuard guard(cell.lock);
  if (cell.mailbox().unstash()) notify_control(cell, guard);
}

void weft::this_actor::request(std::size_t count) {
  actor_detail::MailboxAccess mailbox(actor_detail::current_actor("this_actor::request"));
  mailbox->request(count);
  mailbox->admit_waiting(mailbox.done);
}
