// The idle timeout. A message does not touch the timer: it only moves the time, and a timer that comes too
// early sets itself again.
#include <weft/actor/detail/lease.hpp>

#include <algorithm>

#include <weft/actor/detail/post.hpp>

#include "actor/activation.hpp"

namespace weft::actor_detail {

using namespace std::chrono_literals;

namespace {

/// How many calls of `Registry::get_or` on this thread are making their actor.
constinit thread_local int leasing_spawns = 0;

void renew_lease(ColdState& cold) noexcept {
  cold.leased_until = std::max(cold.options.idle_timeout.from_now(), now() + 1s);
}

/// Whether a caller who has looked the actor up may be about to send to it. Under the cell's lock.
bool leased(const ActorCell& cell, const ColdState& cold) noexcept {
  // Those of the caller, of the registry and of the supervisor.
  const std::size_t passive =
      1 + (cold.registered ? 1 : 0) + (cold.supervised && cold.supervised->kept ? 1 : 0);
  return now() < cold.leased_until && cell.reference_count() > passive;
}

/// Marks the time for which the handler of `Idle` runs.
class IdleDelivery final : public DeliveryCheck {
 public:
  explicit IdleDelivery(ColdState& cold) noexcept : cold_(cold) {}
  ~IdleDelivery() override {
    if (delivered_) cold_.handling_idle = false;
  }
  bool still_wanted() noexcept override { return delivered_ = cold_.handling_idle = true; }

 private:
  ColdState& cold_;
  bool delivered_ = false;
};

void arm(ActorCell& cell, ColdState& cold, ext::BiasedGuard& guard) noexcept;

void expire(const WeakCell& weak) {
  const AnyActor actor(weak.lock());
  if (!actor) return;
  ActorCell& cell = actor.cell();
  ext::BiasedGuard guard(cell.lock);
  ColdState& cold = *find_cold_state(cell);
  cold.idle_timer_set = false;
  if (cell.status != ActorCell::Status::idle) return;
  if (leased(cell, cold))
    cold.idle_at = std::min(cold.leased_until, std::max(cold.options.idle_timeout.from_now(), now() + 1ms));
  if (now() < cold.idle_at) return arm(cell, cold, guard);
  // A handler for `Idle` may be what sends the replies.
  if (const EnvelopeOps* const ops = cell.actor_class().idle_ops) {
    guard.unlock();
    Idle idle;
    auto check = DeliveryCheckRef::adopt(new IdleDelivery(cold));
    signal(cell, PendingSend(*ops, idle, check));
  } else if (cold.replies_owed.load(std::memory_order_relaxed) == 0 &&
             (cold.options.restart != Restart::permanent || !cold.supervised)) {
    close(cell, ActorCell::Lifecycle::draining, guard);
  }
}

void arm(ActorCell& cell, ColdState& cold, ext::BiasedGuard& guard) noexcept {
  cold.idle_timer_set = true;
  const TimePoint deadline = cold.idle_at;
  guard.unlock();
  const ext::RunContext ownerless(cell, nullptr);
  Timer timer = set_timeout(deadline - now(), [weak = WeakCell(&cell)] { expire(weak); });
  timer.unref();
  guard.relock();
  std::swap(cold.idle_timer, timer);
  guard.unlock();
  timer = {};
  guard.relock();
}

}  // namespace

bool set_idle_timer(ActorCell& cell, ColdState& cold, ext::BiasedGuard& guard) noexcept {
  if (!has_idle_timeout(cell)) return false;
  cold.idle_at = cold.options.idle_timeout.from_now();
  if (cold.idle_timer_set) return false;
  arm(cell, cold, guard);
  return true;
}

bool lease(const AnyActor& actor) noexcept {
  ActorCell& cell = actor.cell();
  if (!has_idle_timeout(cell)) return cell.open();
  const ext::BiasedGuard guard(cell.lock);
  ColdState& cold = *find_cold_state(cell);
  cold.registered = true;
  renew_lease(cold);
  return cell.open();
}

bool lease_forbids_stop(const ActorCell& cell) noexcept {
  const ColdState* const cold = find_cold_state(cell);
  return cold != nullptr && running_actor() == &cell && cold->handling_idle && leased(cell, *cold);
}

LeasedSpawns::LeasedSpawns() noexcept { ++leasing_spawns; }
LeasedSpawns::~LeasedSpawns() { --leasing_spawns; }

void lease_if_for_registry(ColdState& cold) noexcept {
  if (leasing_spawns != 0) renew_lease(cold);
}

OwedReply::OwedReply(ActorCell* actor) noexcept : actor_(ext::Ref<ActorCell>::share(actor)) {
  if (actor != nullptr && has_idle_timeout(*actor))
    find_cold_state(*actor)->replies_owed.fetch_add(1, std::memory_order_relaxed);
}

void OwedReply::settle() noexcept {
  if (!has_idle_timeout(*actor_)) return;
  ext::BiasedGuard guard(actor_->lock);
  ColdState& cold = *find_cold_state(*actor_);
  // Its next dispatch sets the timer again.
  if (cold.replies_owed.fetch_sub(1, std::memory_order_relaxed) == 1 &&
      actor_->status == ActorCell::Status::idle)
    actor_->wake(guard);
}

}  // namespace weft::actor_detail
