// A cell's references, and how it is woken.
#include <stdexcept>

#include "actor/census.hpp"
#include "actor/frame.hpp"

namespace weft::actor_detail {

static_assert(sizeof(Cell) <= 2 * cache_line - 16, "an actor with two words of state should fill two lines");

namespace {

/// Its address tells an actor from other work.
constexpr std::string_view actor_kind = "actor";

}  // namespace

ext::Label Cell::label() const noexcept {
  const Extra* const more = extra.load(std::memory_order_acquire);
  return {actor_kind,
          more != nullptr && !more->options.name.empty() ? more->options.name : actor_class().name};
}

void Cell::retain() noexcept {
  if (lock.try_enter()) {
    const bool counted = favoured_references != UINT8_MAX;
    if (counted) ++favoured_references;
    ext::BiasedLock::leave();
    if (counted) return;
  }
  references.fetch_add(1, std::memory_order_relaxed);
}

// Each drop releases its holder's work, and the frame that ends the actor acquires it all.
void Cell::release() noexcept {
  if (!lock.favours_caller()) {
    for (std::uint32_t seen = references.load(std::memory_order_relaxed); seen > 1;) {
      if (references.compare_exchange_weak(seen, seen - 1, std::memory_order_release,
                                           std::memory_order_relaxed))
        return;
    }
  }
  ext::BiasedGuard guard(lock);
  favoured_references != 0 ? --favoured_references : references.fetch_sub(1, std::memory_order_release);
  if (referenced()) return;
  if (life == Life::ended) return free_if_unused(*this, guard);
  if (status == Status::idle) wake(guard);
}

// The runtime cannot close under this call, because it waits for every actor to end.
void Cell::enqueue(ext::Turn turn) noexcept {
  if (const Extra* const more = extra.load(std::memory_order_acquire)) [[unlikely]] {
    if (ext::Loop* const pinned = more->pinned.load(std::memory_order_acquire))
      return ext::post(*pinned, *this);
  }
  ext::schedule_stealable(*shard->loop, *this, turn);
}

void Cell::suspending() noexcept { frame->suspending(); }

void Cell::childless() noexcept {
  const ext::BiasedGuard guard(lock);
  if (Extra* const more = find_extra(*this)) more->pinned.store(more->home, std::memory_order_release);
}

void free_cell(Cell& cell) noexcept {
  delete find_extra(cell);
  ext::deallocate(&cell, cell.actor_class().cell_size);
}

void alert(Cell& cell, ext::BiasedGuard& guard) noexcept {
  if (cell.status != Cell::Status::busy) return cell.wake(guard);
  if (cell.frame != nullptr) {
    cell.frame->interrupt();
    cell.frame->cancel_if_due();
  }
  guard.unlock();
}

void fail(Cell& cell, std::exception_ptr error) {
  ext::BiasedGuard guard(cell.lock);
  if (cell.life != Cell::Life::open || extra_of(cell).error) return;
  extra_of(cell).error = std::move(error);
  alert(cell, guard);
}

Extra& add_extra(Cell& cell) {
  auto* const extra = new Extra;
  extra->urgent.room = extra->urgent.capacity = cell.lane.capacity;
  cell.extra.store(extra, std::memory_order_release);
  return *extra;
}

Ties& ties_of(Cell& cell) {
  std::unique_ptr<Ties>& ties = extra_of(cell).ties;
  if (!ties) ties = std::make_unique<Ties>();
  return *ties;
}

Cell* as_actor(ext::Owner* owner) noexcept {
  return owner != nullptr && owner->label().kind.data() == actor_kind.data() ? static_cast<Cell*>(owner)
                                                                             : nullptr;
}

Cell* owning_actor() noexcept {
  const ext::Strand* const strand = ext::Strand::current();
  return strand != nullptr ? as_actor(strand->owner()) : nullptr;
}

Cell* running_actor() noexcept {
  const ext::Strand* const strand = ext::Strand::current();
  return strand != nullptr && &strand->work() == strand->owner() ? owning_actor() : nullptr;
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
