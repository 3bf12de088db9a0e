// A cell's references, and how it is woken.
#include <cassert>
#include <stdexcept>

#include <weft/ext/direct_call.hpp>

#include "actor/activation.hpp"
#include "actor/census.hpp"

namespace weft::actor_detail {

static_assert(sizeof(Cell) <= 2 * cache_line - 16, "an actor with two words of state should fill two lines");

namespace {

/// Moves a background actor that has been posted to a loop into the right queue there.
template <ext::Runnable::Function Dispatch>
void demote(ext::Runnable& work) noexcept {
  work.run = Dispatch;
  ext::schedule(work, ext::Queue::background);
}

}  // namespace

ext::Label Cell::label() const noexcept {
  const Extra* const more = extra.load(std::memory_order_acquire);
  return {"actor", more != nullptr && !more->options.name.empty() ? more->options.name : actor_class().name};
}

void Cell::retain() noexcept {
  if (lock.try_enter()) {
    const bool counted = biased_references != UINT8_MAX;
    if (counted) ++biased_references;
    ext::BiasedLock::leave();
    if (counted) return;
  }
  references.fetch_add(1, std::memory_order_relaxed);
}

// Each drop releases its holder's work, and the activation that ends the actor acquires it all.
void Cell::release() noexcept {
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

void Cell::enqueue(Runnable& work) noexcept {
  if (extra.load(std::memory_order_relaxed) != nullptr || shard->runtime != detail::local.runtime)
      [[unlikely]]
    return enqueue(work, ext::QueuePosition::next);
  ext::schedule_stealable(work);
}

// The runtime cannot close under this call, because it waits for every actor to end.
[[gnu::noinline]] void Cell::enqueue(Runnable& work, ext::QueuePosition position) noexcept {
  const bool background = priority_of(*this) == Priority::background;
  ext::Loop* const pinned = pinned_loop(*this);
  if (pinned == nullptr)
    return ext::schedule_stealable(*shard->loop, work,
                                   background ? ext::QueuePosition::background : position);
  if (background) work.run = &work == this ? &demote<Activation::dispatch> : &demote<FirstMessage::dispatch>;
  ext::post(*pinned, work);
}

void Cell::hand_off(Runnable& work) noexcept {
  const auto dispatch = [](void* first) noexcept {
    const Context none;
    const ContextGuard context(none);
    FirstMessage::dispatch(*static_cast<Runnable*>(first));
  };
  if (!may_run_here(*this) || priority_of(*this) == Priority::background ||
      !ext::call_directly(dispatch, &work))
    enqueue(work, ext::QueuePosition::later);
}

void Cell::on_children_ended() noexcept {
  const ext::BiasedGuard guard(lock);
  if (Extra* const more = find_extra(*this)) more->pinned.store(more->home, std::memory_order_release);
}

void free_if_unused(Cell& cell, ext::BiasedGuard& guard) noexcept {
  const Extra* const extra = find_extra(cell);
  const bool unused = cell.ended() && !cell.referenced() &&
                      (extra == nullptr || extra->weak_references.load(std::memory_order_relaxed) == 0);
  guard.unlock();
  if (!unused) return;
  delete extra;
  ext::deallocate(&cell, cell.actor_class().cell_size);
}

void alert(Cell& cell, ext::BiasedGuard& guard) noexcept {
  cell.attention = true;
  if (cell.status < Cell::Status::queued) return cell.wake(guard);
  if (cell.activation != nullptr) {
    cell.activation->interrupt();
    cell.activation->cancel_if_due();
  }
  guard.unlock();
}

void fail(Cell& cell, std::exception_ptr error) {
  ext::BiasedGuard guard(cell.lock);
  if (!cell.open() || extra_of(cell).error) return;
  extra_of(cell).error = std::move(error);
  alert(cell, guard);
}

Extra& add_extra(Cell& cell) {
  assert(cell.lock.held_by_caller());
  auto* const extra = new Extra({}, cell.mailbox().capacity());
  cell.extra.store(extra, std::memory_order_release);
  return *extra;
}

Ties& ties_of(Cell& cell) {
  std::unique_ptr<Ties>& ties = extra_of(cell).ties;
  if (!ties) ties = std::make_unique<Ties>();
  return *ties;
}

Cell& current_actor(const char* operation) {
  if (Cell* const actor = owning_actor()) return *actor;
  throw std::logic_error(std::string(operation) + " was called by code that belongs to no actor");
}

Cell& actor_at(const void* state, std::size_t offset) {
  Cell& actor = current_actor("self(this)");
  if (reinterpret_cast<const std::byte*>(&actor) + offset != state) {
    throw std::logic_error("self(this) was given an object that is not the running " + title(actor));
  }
  return actor;
}

}  // namespace weft::actor_detail
