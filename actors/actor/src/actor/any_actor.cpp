// What can be done to an actor from outside, without a message.
#include <weft/actor/any_actor.hpp>

#include <algorithm>
#include <stdexcept>

#include <weft/actor/pool.hpp>

#include "actor/activation.hpp"
#include "actor/survey.hpp"
#include "actor/waits.hpp"

namespace weft {

namespace actor_detail {

void close(Cell& cell, Cell::Life life, ext::BiasedGuard& guard) noexcept {
  if (cell.life >= life) return guard.unlock();
  Senders done;
  cell.mailbox().close(done);
  cell.life = life;
  alert(cell, guard);
  resume(done);
}

ActorStats stats_of(const Cell& cell) noexcept {
  ActorStats stats = cell.mailbox().stats();
  if (const Extra* const extra = cell.extra.load(std::memory_order_acquire)) stats.restarts = extra->restarts;
  return stats;
}

void throw_empty_actor() {
  throw std::logic_error("the actor reference is empty: default-constructed or moved from");
}

void observe(Cell& cell, Observer& observer) {
  ext::BiasedGuard guard(cell.lock);
  if (!cell.ended()) return extra_of(cell).observers.push_back(observer);
  const Extra* const extra = find_extra(cell);
  const auto reason =
      static_cast<ExitReason>(static_cast<int>(cell.life.get()) - static_cast<int>(Cell::Life::ended));
  const Exit exit{reason, extra != nullptr ? extra->error : nullptr};
  guard.unlock();
  observer.ended(AnyActor(ext::Ref<Cell>::share(&cell)), exit);
}

bool unobserve(Cell& cell, Observer& observer) noexcept {
  const ext::BiasedGuard guard(cell.lock);
  return !cell.ended() && observer.unlink();
}

std::size_t load_of(const Cell& cell) noexcept {
  if (!cell.open()) return SIZE_MAX;
  return stats_of(cell).queued + (cell.status != Cell::Status::idle ? 1 : 0);
}

WeakCell::WeakCell(Cell* cell) : cell_(cell) {
  if (cell == nullptr) return;
  const ext::BiasedGuard guard(cell->lock);
  extra_of(*cell).weak_references.fetch_add(1, std::memory_order_relaxed);
}

WeakCell::WeakCell(const WeakCell& other) noexcept : cell_(other.cell_) {
  if (cell_ != nullptr) find_extra(*cell_)->weak_references.fetch_add(1, std::memory_order_relaxed);
}

WeakCell::~WeakCell() {
  if (cell_ == nullptr) return;
  ext::BiasedGuard guard(cell_->lock);
  find_extra(*cell_)->weak_references.fetch_sub(1, std::memory_order_relaxed);
  free_if_unused(*cell_, guard);
}

ext::Ref<Cell> WeakCell::lock() const noexcept {
  if (cell_ == nullptr) return {};
  const ext::BiasedGuard guard(cell_->lock);
  return ext::Ref<Cell>::share(cell_->open() ? cell_ : nullptr);
}

}  // namespace actor_detail

using actor_detail::Cell;

void AnyActor::stop() const {
  ext::BiasedGuard guard(cell().lock);
  close(*cell_, Cell::Life::draining, guard);
}

void AnyActor::kill() const {
  ext::BiasedGuard guard(cell().lock);
  close(*cell_, Cell::Life::killed, guard);
}

Exit AnyActor::join() const {
  struct Joiner final : actor_detail::Observer {
    explicit Joiner(const Cell& target) noexcept : waiter({"an actor to end", &target}) {}
    void ended(const AnyActor& /*actor*/, const Exit& its_exit) noexcept override {
      exit = its_exit;
      waiter.wake();
    }
    Waiter waiter;
    Exit exit;
  } joiner(cell());

  const AnyActor kept = *this;
  Cell& target = cell();
  checkpoint();
  actor_detail::Wait wait(actor_detail::Wait::Kind::join, target);
  wait_as(actor_detail::owning_actor(), wait, target, [&] {
    observe(target, joiner);
    actor_detail::ActorWait(wait).park(joiner.waiter, [&] { return unobserve(target, joiner); });
  });
  return joiner.exit;
}

ActorStats AnyActor::stats() const {
  const ext::BiasedGuard guard(cell().lock);
  return actor_detail::stats_of(*cell_);
}

}  // namespace weft
