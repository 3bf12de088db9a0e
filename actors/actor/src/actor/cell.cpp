// A cell's references, and how it is woken.
#include <cassert>
#include <stdexcept>

#include <weft/ext/direct_call.hpp>

#include "actor/activation.hpp"
#include "actor/actor_list.hpp"

namespace weft::actor_detail {

static_assert(sizeof(ActorCell) <= 2 * cache_line - 16,
              "an actor with two words of state should fill two lines");

namespace {

/// Moves a background actor that has been posted to a loop into the right queue there.
template <ext::Runnable::Function Dispatch>
void demote(ext::Runnable& work) noexcept {
  work.run = Dispatch;
  ext::schedule(work, ext::Queue::background);
}

}  // namespace

ext::Label ActorCell::label() const noexcept {
  const ColdState* const state = cold.load(std::memory_order_acquire);
  return {"actor",
          state != nullptr && !state->options.name.empty() ? state->options.name : actor_class().name};
}

void ActorCell::retain() noexcept {
  if (lock.try_enter()) {
    const bool counted = biased_references != UINT8_MAX;
    if (counted) ++biased_references;
    ext::BiasedLock::leave();
    if (counted) return;
  }
  references.fetch_add(1, std::memory_order_relaxed);
}

// Each drop releases its holder's work, and the activation that ends the actor acquires it all.
void ActorCell::release() noexcept {
  if (!lock.biased_to_caller()) {
    for (std::uint32_t seen = references.load(std::memory_order_relaxed); seen > 1;) {
      if (references.compare_exchange_weak(seen, seen - 1, std::memory_order_release,
                                           std::memory_order_relaxed))
        return;
    }
  }
  ext::BiasedGuard guard(lock);
  biased_references != 0 ? --biased_references : references.fetch_sub(1, std::memory_order_release);
  if (referenced()) return;
  if (ended()) return free_if_unused(*this, guard);
  if (status == Status::idle) wake(guard);
}

void ActorCell::enqueue(Runnable& work) noexcept {
  if (cold.load(std::memory_order_relaxed) != nullptr || list->runtime != detail::local.runtime) [[unlikely]]
    return enqueue(work, ext::QueuePosition::next);
  ext::schedule_stealable(work);
}

// The runtime cannot close under this call, because it waits for every actor to end.
[[gnu::noinline]] void ActorCell::enqueue(Runnable& work, ext::QueuePosition position) noexcept {
  const bool background = priority_of(*this) == Priority::background;
  ext::Loop* const pinned = pinned_loop(*this);
  if (pinned == nullptr)
    return ext::schedule_stealable(*list->loop, work, background ? ext::QueuePosition::background : position);
  if (background) work.run = &work == this ? &demote<Activation::dispatch> : &demote<FirstMessage::dispatch>;
  ext::post(*pinned, work);
}

void ActorCell::hand_off(Runnable& work) noexcept {
  const auto dispatch = [](void* first) noexcept {
    const Context none;
    const ContextGuard context(none);
    FirstMessage::dispatch(*static_cast<Runnable*>(first));
  };
  if (!may_run_here(*this) || priority_of(*this) == Priority::background ||
      !ext::call_directly(dispatch, &work))
    enqueue(work, ext::QueuePosition::later);
}

void ActorCell::on_children_ended() noexcept {
  const ext::BiasedGuard guard(lock);
  if (ColdState* const state = find_cold_state(*this))
    state->pinned.store(state->home, std::memory_order_release);
}

void free_if_unused(ActorCell& cell, ext::BiasedGuard& guard) noexcept {
  const ColdState* const cold = find_cold_state(cell);
  const bool unused = cell.ended() && !cell.referenced() &&
                      (cold == nullptr || cold->weak_references.load(std::memory_order_relaxed) == 0);
  guard.unlock();
  if (!unused) return;
  delete cold;
  ext::deallocate(&cell, cell.actor_class().cell_size);
}

void notify_control(ActorCell& cell, ext::BiasedGuard& guard) noexcept {
  cell.control_pending = true;
  if (cell.status < ActorCell::Status::queued) return cell.wake(guard);
  if (cell.activation != nullptr) {
    cell.activation->interrupt();
    cell.activation->cancel_if_due();
  }
  guard.unlock();
}

void fail(ActorCell& cell, std::exception_ptr error) {
  ext::BiasedGuard guard(cell.lock);
  if (!cell.open() || cold_state_of(cell).error) return;
  cold_state_of(cell).error = std::move(error);
  notify_control(cell, guard);
}

ColdState& add_cold_state(ActorCell& cell) {
  assert(cell.lock.held_by_caller());
  auto* const cold = new ColdState({}, cell.mailbox().capacity());
  cell.cold.store(cold, std::memory_order_release);
  return *cold;
}

Registrations& registrations_of(ActorCell& cell) {
  std::unique_ptr<Registrations>& registrations = cold_state_of(cell).registrations;
  if (!registrations) registrations = std::make_unique<Registrations>();
  return *registrations;
}

ActorCell& current_actor(const char* operation) {
  if (ActorCell* const actor = owning_actor()) return *actor;
  throw std::logic_error(std::string(operation) + " was called by code that belongs to no actor");
}

ActorCell& actor_at(const void* state, std::size_t offset) {
  ActorCell& actor = current_actor("self(this)");
  if (reinterpret_cast<const std::byte*>(&actor) + offset != state) {
    throw std::logic_error("self(this) was given an object that is not the running " + title(actor));
  }
  return actor;
}

}  // namespace weft::actor_detail
