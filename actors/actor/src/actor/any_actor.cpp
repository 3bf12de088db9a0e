// What can be done to an actor from outside, without a message.
#include <weft/actor/any_actor.hpp>

#include <algorithm>
#include <stdexcept>

#include <weft/actor/pool.hpp>

#include "actor/activation.hpp"
#include "actor/inspect.hpp"
#include "actor/waits.hpp"

namespace weft {

namespace actor_detail {

namespace {

/// Under the cell's lock.
bool is_permanent(const ActorCell& cell) noexcept {
  const ColdState* const cold = find_cold_state(cell);
  return cold != nullptr && cold->options.restart == Restart::permanent && cold->supervised && cell.open();
}

void close(const AnyActor& actor, ActorCell::Lifecycle lifecycle) noexcept {
  ext::BiasedGuard guard(actor.cell().lock);
  close(actor.cell(), lifecycle, guard);
}

}  // namespace

void stop_finally(const AnyActor& actor) noexcept { close(actor, ActorCell::Lifecycle::draining); }
void kill_finally(const AnyActor& actor) noexcept { close(actor, ActorCell::Lifecycle::killed); }

void close(ActorCell& cell, ActorCell::Lifecycle lifecycle, ext::BiasedGuard& guard) noexcept {
  if (cell.lifecycle >= lifecycle) return guard.unlock();
  Senders done;
  cell.mailbox().close(done);
  cell.lifecycle = lifecycle;
  notify_control(cell, guard);
  resume(done);
}

ActorStats stats_of(const ActorCell& cell) noexcept {
  ActorStats stats = cell.mailbox().stats();
  if (const ColdState* const cold = cell.cold.load(std::memory_order_acquire))
    stats.restarts = cold->restarts;
  return stats;
}

void throw_empty_actor() {
  throw std::logic_error("the actor reference is empty: default-constructed or moved from");
}

void observe(ActorCell& cell, Observer& observer) {
  ext::BiasedGuard guard(cell.lock);
  if (!cell.ended()) return cold_state_of(cell).observers.push_back(observer);
  const ColdState* const cold = find_cold_state(cell);
  const auto reason = static_cast<ExitReason>(static_cast<int>(cell.lifecycle.get()) -
                                              static_cast<int>(ActorCell::Lifecycle::ended));
  const Exit exit{reason, cold != nullptr ? cold->error : nullptr};
  guard.unlock();
  observer.ended(AnyActor(ext::Ref<ActorCell>::share(&cell)), exit);
}

bool unobserve(ActorCell& cell, Observer& observer) noexcept {
  const ext::BiasedGuard guard(cell.lock);
  return !cell.ended() && observer.unlink();
}

std::size_t load_of(const ActorCell& cell) noexcept {
  if (!cell.open()) return SIZE_MAX;
  return stats_of(cell).queued + (cell.status != ActorCell::Status::idle ? 1 : 0);
}

WeakCell::WeakCell(ActorCell* cell) : cell_(cell) {
  if (cell == nullptr) return;
  const ext::BiasedGuard guard(cell->lock);
  cold_state_of(*cell).weak_references.fetch_add(1, std::memory_order_relaxed);
}

WeakCell::WeakCell(const WeakCell& other) noexcept : cell_(other.cell_) {
  if (cell_ != nullptr) find_cold_state(*cell_)->weak_references.fetch_add(1, std::memory_order_relaxed);
}

WeakCell::~WeakCell() {
  ActorCell* const cell = cell_;
  *const_cast<ActorCell* volatile*>(&cell_) = nullptr;  // See `ActorCell::is_searched_for`.
  if (cell == nullptr) return;
  ext::BiasedGuard guard(cell->lock);
  find_cold_state(*cell)->weak_references.fetch_sub(1, std::memory_order_relaxed);
  free_if_unused(*cell, guard);
}

ext::Ref<ActorCell> WeakCell::lock() const noexcept {
  if (cell_ == nullptr) return {};
  const ext::BiasedGuard guard(cell_->lock);
  return ext::Ref<ActorCell>::share(cell_->open() ? cell_ : nullptr);
}

}  // namespace actor_detail

using actor_detail::ActorCell;

void AnyActor::stop() const {
  ext::BiasedGuard guard(cell().lock);
  if (lease_forbids_stop(*cell_)) return;
  if (!actor_detail::is_permanent(*cell_)) return close(*cell_, ActorCell::Lifecycle::draining, guard);
  find_cold_state(*cell_)->supervised->stop_asked = true;
  notify_control(*cell_, guard);
}

void AnyActor::kill() const {
  ext::BiasedGuard guard(cell().lock);
  if (!actor_detail::is_permanent(*cell_)) return close(*cell_, ActorCell::Lifecycle::killed, guard);
  guard.unlock();
  fail(*cell_, std::make_exception_ptr(ActorStopped("it was killed, and is permanent")));
}

Exit AnyActor::join() const {
  struct Joiner final : actor_detail::Observer {
    explicit Joiner(const ActorCell& target) noexcept : waiter({"an actor to end", &target}) {}
    void ended(const AnyActor& /*actor*/, const Exit& its_exit) noexcept override {
      exit = its_exit;
      waiter.wake();
    }
    Waiter waiter;
    Exit exit;
  } joiner(cell());

  const AnyActor kept = *this;
  ActorCell& target = cell();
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
