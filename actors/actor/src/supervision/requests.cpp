#include "supervision/requests.hpp"

#include "actor/activation.hpp"

namespace weft::actor_detail {

namespace {

Future<bool> request(ActorCell& child, bool restart) {
  std::optional<Promise<bool>> promise(std::in_place);
  Future<bool> done = promise->future();
  ext::BiasedGuard guard(child.lock);
  Supervised* const supervised = find_cold_state(child)->supervised.get();
  if (supervised != nullptr && supervised->constructed &&
      (!restart || supervised->down || supervised->stop_for_restart)) {
    supervised->restart = restart;
    supervised->stop_for_restart = supervised->stop_for_restart || !restart;
    supervised->settled.swap(promise);
    notify_control(child, guard);
  }
  return done;
}

}  // namespace

Future<bool> request_stop(ActorCell& child) { return request(child, false); }
Future<bool> request_restart(ActorCell& child) { return request(child, true); }

void cancel_on_stop(ActorCell& child) noexcept {
  ext::BiasedGuard guard(child.lock);
  Supervised* const supervised = find_cold_state(child)->supervised.get();
  if (supervised == nullptr || !supervised->stop_for_restart) return;
  supervised->on_stop_cancelled = true;
  notify_control(child, guard);
}

void set_kept(ActorCell& child, bool kept) noexcept {
  const ext::BiasedGuard guard(child.lock);
  if (Supervised* const supervised = find_cold_state(child)->supervised.get()) supervised->kept = kept;
}

void fail_finally(ActorCell& child, std::exception_ptr error) {
  ext::BiasedGuard guard(child.lock);
  ColdState& cold = *find_cold_state(child);
  if (!cold.supervised || child.lifecycle > ActorCell::Lifecycle::draining) return;
  cold.supervised->failure_is_final = true;
  std::swap(cold.error, error);
  notify_control(child, guard);
}

}  // namespace weft::actor_detail
