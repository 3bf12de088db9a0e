#include "supervision/orders.hpp"

#include "actor/activation.hpp"

namespace weft::actor_detail {

namespace {

Future<bool> order(Cell& child, bool rise) {
  std::optional<Promise<bool>> promise(std::in_place);
  Future<bool> done = promise->future();
  ext::BiasedGuard guard(child.lock);
  Supervised* const supervised = find_extra(child)->supervised.get();
  if (supervised != nullptr && supervised->born && (!rise || supervised->down || supervised->fall)) {
    supervised->rise = rise;
    supervised->fall = supervised->fall || !rise;
    supervised->settled.swap(promise);
    alert(child, guard);
  }
  return done;
}

}  // namespace

Future<bool> order_fall(Cell& child) { return order(child, false); }
Future<bool> order_rise(Cell& child) { return order(child, true); }

void hurry(Cell& child) noexcept {
  ext::BiasedGuard guard(child.lock);
  Supervised* const supervised = find_extra(child)->supervised.get();
  if (supervised == nullptr || !supervised->fall) return;
  supervised->hurried = true;
  alert(child, guard);
}

void set_kept(Cell& child, bool kept) noexcept {
  const ext::BiasedGuard guard(child.lock);
  if (Supervised* const supervised = find_extra(child)->supervised.get()) supervised->kept = kept;
}

void dismiss(Cell& child, std::exception_ptr error) {
  ext::BiasedGuard guard(child.lock);
  Extra& extra = *find_extra(child);
  if (!extra.supervised || child.life > Cell::Life::draining) return;
  extra.supervised->dismissed = true;
  std::swap(extra.error, error);
  alert(child, guard);
}

}  // namespace weft::actor_detail
