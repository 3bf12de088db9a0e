// The idle timeout. A message does not touch the timer: it only moves the time, and a timer that comes too
// early sets itself again.
#include <weft/actor/detail/lease.hpp>

#include <algorithm>

#include "actor/activation.hpp"

namespace weft::actor_detail {

using namespace std::chrono_literals;

namespace {

/// How many calls of `Registry::get_or` on this thread are making their actor.
constinit thread_local int leasing_spawns = 0;

void renew_lease(Extra& extra) noexcept {
  extra.leased_until = std::max(extra.options.idle_timeout.from_now(), now() + 1s);
}

/// Whether a caller who has looked the actor up may be about to send to it. Under the cell's lock.
bool leased(const Cell& cell, const Extra& extra) noexcept {
  // Those of `expire`, of the registry and of the supervisor.
  const std::size_t passive =
      1 + (extra.registered ? 1 : 0) + (extra.supervised && extra.supervised->kept ? 1 : 0);
  return now() < extra.leased_until && cell.reference_count() > passive;
}

void arm(Cell& cell, Extra& extra, ext::BiasedGuard& guard) noexcept;

void expire(const WeakCell& weak) {
  const AnyActor actor(weak.lock());
  if (!actor) return;
  Cell& cell = actor.cell();
  ext::BiasedGuard guard(cell.lock);
  Extra& extra = *find_extra(cell);
  extra.idle_timer_set = false;
  if (cell.status != Cell::Status::idle) return;
  if (leased(cell, extra))
    extra.idle_at =
        std::min(extra.leased_until, std::max(extra.options.idle_timeout.from_now(), now() + 1ms));
  if (now() < extra.idle_at) return arm(cell, extra, guard);
  // A handler for `Idle` may be what sends the replies.
  if (const auto send_idle = cell.actor_class().send_idle) {
    guard.unlock();
    send_idle(cell);
  } else if (extra.replies_owed.load(std::memory_order_relaxed) == 0) {
    close(cell, Cell::Life::draining, guard);
  }
}

void arm(Cell& cell, Extra& extra, ext::BiasedGuard& guard) noexcept {
  extra.idle_timer_set = true;
  const TimePoint deadline = extra.idle_at;
  guard.unlock();
  const ext::RunContext ownerless(cell, nullptr);
  Timer timer = set_timeout(deadline - now(), [weak = WeakCell(&cell)] { expire(weak); });
  timer.unref();
  guard.relock();
  std::swap(extra.idle_timer, timer);
  guard.unlock();
  timer = {};
  guard.relock();
}

}  // namespace

bool set_idle_timer(Cell& cell, Extra& extra, ext::BiasedGuard& guard) noexcept {
  if (!has_idle_timeout(cell)) return false;
  extra.idle_at = extra.options.idle_timeout.from_now();
  if (extra.idle_timer_set) return false;
  arm(cell, extra, guard);
  return true;
}

bool lease(const AnyActor& actor) noexcept {
  Cell& cell = actor.cell();
  if (!has_idle_timeout(cell)) return cell.open();
  const ext::BiasedGuard guard(cell.lock);
  Extra& extra = *find_extra(cell);
  extra.registered = true;
  renew_lease(extra);
  return cell.open();
}

LeasedSpawns::LeasedSpawns() noexcept { ++leasing_spawns; }
LeasedSpawns::~LeasedSpawns() { --leasing_spawns; }

void lease_if_for_registry(Extra& extra) noexcept {
  if (leasing_spawns != 0) renew_lease(extra);
}

OwedReply::OwedReply(Cell* actor) noexcept : actor_(ext::Ref<Cell>::share(actor)) {
  if (actor != nullptr && has_idle_timeout(*actor))
    find_extra(*actor)->replies_owed.fetch_add(1, std::memory_order_relaxed);
}

void OwedReply::settle() noexcept {
  if (!has_idle_timeout(*actor_)) return;
  ext::BiasedGuard guard(actor_->lock);
  Extra& extra = *find_extra(*actor_);
  // Its next dispatch sets the timer again.
  if (extra.replies_owed.fetch_sub(1, std::memory_order_relaxed) == 1 && actor_->status == Cell::Status::idle)
    actor_->wake(guard);
}

}  // namespace weft::actor_detail
