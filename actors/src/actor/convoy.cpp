#include "actor/convoy.hpp"

#include <weft/actor/detail/post.hpp>

#include "actor/room.hpp"

namespace weft::actor_detail {

constinit thread_local const Cell* contested = nullptr;

namespace {

/// Smaller convoys are not worth their delay.
constexpr std::int32_t least_worthwhile = 4;

/// Only a mailbox that makes senders wait can take messages that it has had no say in.
bool takes_convoys(const Cell& cell) noexcept {
  const Extra* const extra = cell.extra.load(std::memory_order_acquire);
  return extra == nullptr || (!extra->careful && extra->options.when_full == WhenFull::wait);
}

Chunk& mark(Chunk& letter, bool posted) noexcept {
  Record& record = letter.front();
  (*record.ops->ask(record))->posted.store(posted, std::memory_order_relaxed);
  return letter;
}

/// Lets each message in, or has it wait for room with no sender behind it.
void squeeze_in(Cell& cell, Chain& letters) noexcept {
  Extra& extra = extra_of(cell);
  while (!letters.empty()) {
    Chunk& letter = mark(letters.pop_front(), true);
    if (cell.lane.room > 0) {
      admit(cell, extra, letter);
    } else {
      Sender& sender = *new Sender(cell, nullptr);
      sender.letter = &letter;
      extra.senders[0].push_back(sender);
      ++extra.stats.waiting;
      ++extra.senderless;
    }
  }
}

}  // namespace

bool Convoy::join(Cell& cell, const Draft& draft) {
  if (target_.get() != &cell) {
    if (target_ || !takes_convoys(cell)) return false;
    target_ = ext::Ref<Cell>::share(&cell);
  }
  if (!std::exchange(queued_, true)) ext::schedule(*this);
  letters_.push_back(mark(seal(draft), false));
  ++size_;
  return true;
}

void Convoy::arrive(Runnable& self) noexcept {
  auto& convoy = static_cast<Convoy&>(self);
  convoy.queued_ = false;
  convoy.depart();
}

void Convoy::depart() noexcept {
  const ext::Ref<Cell> cell = std::move(target_);
  if (!cell) return;
  Chain letters(std::move(letters_));
  const std::int32_t size = std::exchange(size_, 0);

  ext::BiasedGuard guard(cell->lock);
  const bool fits = cell->plain && cell->lane.room >= size;
  if (!fits || size < least_worthwhile) contested = nullptr;
  if (fits) {
    while (!letters.empty()) cell->lane.chain.push_back(mark(letters.pop_front(), true));
    cell->lane.room -= size;
  } else if (cell->life == Cell::Life::open) {
    squeeze_in(*cell, letters);
  }
  unlock_and_wake(*cell, guard, ext::Turn::handoff);
  bury(*cell, letters, DeadLetter::Reason::stopped);
}

}  // namespace weft::actor_detail
