#include "actor/room.hpp"

#include <algorithm>

#include "actor/frame.hpp"
#include "actor/survey.hpp"

namespace weft::actor_detail {

namespace {

void let_go(Extra& extra, Sender& sender, Senders& done) noexcept {
  sender.unlink();
  sender.to.store(nullptr, std::memory_order_relaxed);
  done.push_back(sender);
  --extra.stats.waiting;
  if (sender.senderless()) --extra.senderless;
}

void let_in(Cell& cell, Extra& extra, Sender& sender, Senders& done) noexcept {
  admit(cell, extra, *std::exchange(sender.letter, nullptr));
  let_go(extra, sender, done);
}

void refuse(Extra& extra, Sender& sender, Senders& done) noexcept {
  Record& record = sender.letter->front();
  if (const AskHold* const ask = record.ops->ask(record))
    (*ask)->posted.store(false, std::memory_order_relaxed);
  let_go(extra, sender, done);
}

void uncount(Extra& extra, Chunk& letter) noexcept {
  extra.bytes -= weight(extra, letter);
  --extra.stats.queued;
}

}  // namespace

void admit(Cell& cell, Extra& extra, Chunk& letter) noexcept {
  const bool urgent = letter.front().ops->urgent;
  Lane& lane = lane_of(cell, extra, urgent);
  lane.chain.push_back(letter);
  if (urgent) {
    if (cell.frame != nullptr) cell.frame->interrupt();
  } else if (extra.careful) {
    if (letter.signal) return;
    extra.bytes += weight(extra, letter);
    ++extra.stats.queued;
  }
  --lane.room;
}

void admit_waiting(Cell& cell, Extra& extra, Senders& done) noexcept {
  for (const bool urgent : {true, false}) {
    const Senders& senders = extra.senders[urgent ? 1 : 0];
    const Lane& lane = lane_of(cell, extra, urgent);
    while (!senders.empty() && fits(extra, lane, weight(extra, *senders.front().letter))) {
      let_in(cell, extra, senders.front(), done);
    }
  }
}

bool overdraw(Cell& cell, Sender& sender, Senders& done) noexcept {
  if (sender.to.load(std::memory_order_relaxed) == nullptr) return true;
  Extra& extra = *find_extra(cell);
  const bool urgent = sender.letter->front().ops->urgent;
  // A debt was under the ceiling when it was made, and its sender can no longer be told otherwise.
  if (sender.waiter != nullptr && at_ceiling(extra, lane_of(cell, extra, urgent))) return false;

  // Further up the queue the same actor may have left an ask that it gave up, or a debt.
  for (auto next = extra.senders[0].begin(); !urgent && extra.senderless != 0 && &*next != &sender;) {
    Sender& ahead = *next;
    ++next;
    if (ahead.senderless()) let_in(cell, extra, ahead, done);
  }
  if (const Extra* own = find_extra(*sender.actor); own != nullptr && own->debt) {
    Sender& debt = *own->debt;
    if (&debt != &sender && debt.to.load(std::memory_order_relaxed) == &cell) let_in(cell, extra, debt, done);
  }
  let_in(cell, extra, sender, done);
  ++extra.stats.overdrafts;
  overdrafts().add();
  return true;
}

void close_mailbox(Cell& cell, Senders& done) noexcept {
  cell.refuse_messages();
  Extra* const extra = find_extra(cell);
  if (extra == nullptr) return;
  for (const Senders& senders : extra->senders) {
    while (!senders.empty()) {
      Sender& sender = senders.front();
      sender.waiter != nullptr ? refuse(*extra, sender, done) : let_in(cell, *extra, sender, done);
    }
  }
}

Chunk& take_one(Cell& cell, Extra& extra, bool urgent) noexcept {
  Lane& lane = lane_of(cell, extra, urgent);
  Chunk& letter = lane.chain.pop_front();
  if (!urgent) {
    if (letter.signal) return letter;
    uncount(extra, letter);
  }
  if (urgent || !extra.options.manual_demand) ++lane.room;
  return letter;
}

Chunk* evict(Cell& cell, Extra& extra) noexcept {
  if (extra.stats.queued == 0) return nullptr;
  Chain signals;
  while (cell.lane.chain.front().signal) signals.push_back(cell.lane.chain.pop_front());
  Chunk& letter = cell.lane.chain.pop_front();
  cell.lane.chain.prepend(signals);
  uncount(extra, letter);
  ++cell.lane.room;
  return &letter;
}

void unlock_and_wake(Cell& cell, ext::BiasedGuard& guard, ext::Turn turn) noexcept {
  if (cell.status == Cell::Status::idle && has_messages(cell)) return cell.wake(guard, turn);
  guard.unlock();
}

void resume(Senders& done) noexcept {
  while (Sender* sender = done.pop_front()) {
    if (sender->waiter != nullptr) {
      sender->waiter->wake();
      continue;
    }
    const auto debt = ext::Ref<Sender>::adopt(sender);
    const ext::Ref<Cell> debtor = std::move(sender->debtor);
    if (!debtor) continue;
    ext::BiasedGuard guard(debtor->lock);
    if (debtor->status == Cell::Status::held) debtor->wake(guard);
  }
}

}  // namespace weft::actor_detail

void weft::this_actor::request(std::size_t count) {
  using namespace actor_detail;
  Cell& cell = current_actor("this_actor::request");
  Senders done;
  ext::BiasedGuard guard(cell.lock);
  Extra* const extra = find_extra(cell);
  if (extra == nullptr || !extra->options.manual_demand) {
    throw std::logic_error("this_actor::request needs the option manual_demand");
  }
  constexpr std::int64_t most = std::int64_t{1} << 30;
  const auto more = static_cast<std::int64_t>(std::min<std::size_t>(count, most));
  cell.lane.room = static_cast<std::int32_t>(std::min(cell.lane.room + more, most));
  admit_waiting(cell, *extra, done);
  unlock_and_wake(cell, guard);
  resume(done);
}
