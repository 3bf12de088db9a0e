// The idle timeout. A message does not touch the timer: it only moves the time, and a timer that comes too
// early sets itself again.
#include "actor/activation.hpp"

namespace weft::actor_detail {

namespace {

void arm(Cell& cell, Extra& extra, ext::BiasedGuard& guard) noexcept;

void expire(const WeakCell& weak) {
  const AnyActor actor(weak.lock());
  if (!actor) return;
  Cell& cell = actor.cell();
  ext::BiasedGuard guard(cell.lock);
  Extra& extra = *find_extra(cell);
  extra.idle_timer_set = false;
  if (cell.status != Cell::Status::idle) return;
  if (now() < extra.idle_at) return arm(cell, extra, guard);
  guard.unlock();
  const auto send_idle = cell.actor_class().send_idle;
  send_idle != nullptr ? send_idle(cell) : actor.stop();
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
  if (extra.options.idle_timeout.length() == std::chrono::nanoseconds::max()) return false;
  extra.idle_at = extra.options.idle_timeout.from_now();
  if (extra.idle_timer_set) return false;
  arm(cell, extra, guard);
  return true;
}

}  // namespace weft::actor_detail
