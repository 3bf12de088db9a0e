// An actor's object from its constructor to its destructor, and the end of its cell.
#include <weft/errors.hpp>

#include "actor/census.hpp"
#include "actor/frame.hpp"
#include "actor/mailbox.hpp"
#include "actor/ties.hpp"
#include "actor/waits.hpp"

namespace weft::actor_detail {

using Life = Cell::Life;
using Status = Cell::Status;

void Frame::construct(ext::FunctionRef<void()> constructor) {
  ext::Strand& spawning = *ext::Strand::current();
  if (&spawning.work() == spawning.owner()) spawner_ = spawning.owner();
  {
    // A supervisor or the runtime's end may have found it already.
    const ext::BiasedGuard guard(cell_.lock);
    cell_.frame = this;
  }
  const auto release_spawner = [this] {
    if (spawn_wait_) retract(*as_actor(spawner_));
    spawner_ = nullptr;
  };
  try {
    const ext::Strand::Loan loan(spawning, cell_, &cell_);
    constructor();
  } catch (...) {
    release_spawner();
    const ext::Strand strand(cell_, &cell_);
    ext::BiasedGuard guard(cell_.lock);
    std::exception_ptr error = std::current_exception();
    std::swap(extra_of(cell_).error, error);
    thrown_to_spawner_ = true;
    end(guard, ExitReason::failed);
    throw;
  }
  release_spawner();
  const bool start_due = cell_.actor_class().on_start != nullptr;
  ext::BiasedGuard guard(cell_.lock);
  cell_.built = true;
  cell_.start_due = start_due;
  if (const Extra* const extra = find_extra(cell_); extra != nullptr && extra->supervised)
    extra->supervised->born = true;
  const bool work = start_due || !cell_.plain || has_messages(cell_) || find_extra(cell_) != nullptr;
  leave(guard, work ? Status::busy : Status::idle, ext::Turn::next);
}

/// Makes the exception in flight the actor's failure, unless it is the cancellation that the actor was sent.
void Frame::note_failure() noexcept {
  try {
    throw;
  } catch (const Cancelled&) {
    if (strand_->cancelled()) return;
  } catch (...) {  // NOLINT(bugprone-empty-catch): it is taken up below
  }
  ext::BiasedGuard guard(cell_.lock);
  Extra& extra = extra_of(cell_);
  if (!extra.error && cell_.life != Life::killed) {
    extra.error = std::current_exception();
    return;
  }
  guard.unlock();
  report_error(title(cell_), std::current_exception());
}

void Frame::start() noexcept {
  try {
    cell_.actor_class().on_start(cell_);
    cell_.start_due = false;
  } catch (...) {
    note_failure();
  }
}

/// Calls `on_stop`, ends the actor's tasks and callbacks, and destroys its object. Unlocks.
void Frame::tear_down(ext::BiasedGuard& guard) noexcept {
  const ActorClass& type = cell_.actor_class();
  const bool started = cell_.built && !cell_.start_due;
  cell_.start_due = false;
  winding_down_ = true;
  if (started && type.on_stop != nullptr) {
    ext::Strand strand(cell_, &cell_);
    strand_ = &strand;
    cancel_if_due();
    guard.unlock();
    try {
      type.on_stop(cell_);
    } catch (const Cancelled&) {  // NOLINT(bugprone-empty-catch): it has been killed
    } catch (...) {
      report_error(title(cell_), std::current_exception());
    }
    guard.relock();
  }
  strand_ = nullptr;
  guard.unlock();
  // A destructor cannot be told that it is cancelled, so it has a strand that never is.
  const ext::Strand strand(cell_, &cell_);
  destroy_object();
}

inline void Frame::destroy_object() noexcept {
  cell_.close();
  const auto destroy = cell_.actor_class().destroy;
  if (std::exchange(cell_.built, false) && destroy != nullptr) destroy(cell_);
  cell_.close();
}

/// Takes a supervised actor down, with its mailbox intact, until its supervisor says otherwise.
void Frame::fall(ext::BiasedGuard& guard, Extra& extra) noexcept {
  Supervised& supervised = *extra.supervised;
  std::exception_ptr error = std::exchange(extra.error, nullptr);
  supervised.down = true;
  tear_down(guard);
  cut_ties(cell_, false);

  guard.relock();
  extra.replay.prepend(extra.stash);
  if (extra.options.manual_demand) cell_.lane.room = std::min(cell_.lane.room, 0);
  supervised.fall = supervised.hurried = false;
  if (error) supervised.rise = false;
  std::optional<Promise<bool>> settled;
  if (!supervised.rise) settled.swap(supervised.settled);
  guard.unlock();

  const bool failed = static_cast<bool>(error);
  const bool heard = !failed || supervised.notify(*supervised.supervisor, cell_, error);
  if (settled) settled->set_value(!failed);
  settled.reset();

  guard.relock();
  if (heard) return leave(guard, Status::busy);
  if (!extra.error) std::swap(extra.error, error);
  end(guard, ExitReason::failed);
}

Frame::Next Frame::rise(ext::BiasedGuard& guard, Extra& extra) noexcept {
  Supervised& supervised = *extra.supervised;
  guard.unlock();
  bool built = true;
  try {
    supervised.recipe->build(cell_);
  } catch (...) {
    built = false;
    note_failure();
  }
  guard.relock();
  if (!built) return Next::again;

  cell_.built = true;
  cell_.start_due = cell_.actor_class().on_start != nullptr;
  supervised.down = false;
  ++extra.stats.restarts;
  if (supervised.fall) return Next::again;
  supervised.rise = false;
  std::optional<Promise<bool>> settled;
  settled.swap(supervised.settled);
  guard.unlock();
  if (settled) settled->set_value(true);
  settled.reset();
  guard.relock();
  return Next::again;
}

void Frame::end(ext::BiasedGuard& guard, ExitReason reason) noexcept {
  cell_.refuse_messages();
  cell_.lane.room = cell_.lane.capacity;
  Extra* const extra = find_extra(cell_);
  if (extra != nullptr || !cell_.lane.chain.empty()) [[unlikely]] {
    Senders done;
    close_mailbox(cell_, done);
    Chain left(std::move(cell_.lane.chain));
    cell_.lane.room = cell_.lane.capacity;
    std::exception_ptr error;
    if (extra != nullptr) {
      for (Chain* chain : {&extra->replay, &extra->stash, &extra->urgent.chain}) left.prepend(*chain);
      extra->urgent.room = extra->urgent.capacity;
      extra->stats.queued = extra->stats.stashed = 0;
      error = reason == ExitReason::failed ? extra->error : std::exchange(extra->error, nullptr);
    }
    guard.unlock();
    resume(done);
    if (error && !thrown_to_spawner_) report_error(title(cell_), error);
    error = nullptr;
    bury(cell_, left, DeadLetter::Reason::stopped);
    guard.relock();
  }
  tear_down(guard);
  conclude(reason);
}

/// The end of an actor that has no hook, no message and no reference left.
void Frame::end_unnoticed() noexcept {
  destroy_object();
  conclude(ExitReason::stopped);
}

void Frame::conclude(ExitReason reason) noexcept {
  if (cell_.extra.load(std::memory_order_acquire) != nullptr) cut_ties(cell_, true);
  strike_off(cell_);

  ext::BiasedGuard guard(cell_.lock);
  cell_.life = Life::ended;
  cell_.reason = reason;
  cell_.frame = nullptr;
  Extra* const extra = find_extra(cell_);
  if (extra == nullptr || extra->observers.empty()) return free_if_unused(cell_, guard);

  // Nobody else touches the list of an actor that has ended.
  const AnyActor actor(ext::Ref<Cell>::share(&cell_));
  guard.unlock();
  const Exit exit{reason, extra->error};
  while (Observer* observer = extra->observers.pop_front()) observer->ended(actor, exit);
}

bool Frame::cancellation_due() const noexcept {
  if (strand_ == nullptr) return false;
  if (cell_.life == Life::killed) return true;
  const Extra* const extra = find_extra(cell_);
  if (extra == nullptr) return false;
  const Supervised* const supervised = extra->supervised.get();
  if (winding_down_) return supervised != nullptr && supervised->hurried;
  return extra->error || (supervised != nullptr && supervised->fall);
}

void Frame::cancel_if_due() noexcept {
  /// Only its own thread may cancel a strand. By the time this gets there, the frame may have moved on.
  struct Visit final : ext::Runnable, ext::Pooled {
    explicit Visit(Cell& visited) noexcept : Runnable(&arrive), cell(ext::Ref<Cell>::share(&visited)) {}
    static void arrive(Runnable& self) noexcept {
      const std::unique_ptr<Visit> visit(static_cast<Visit*>(&self));
      const ext::BiasedGuard guard(visit->cell->lock);
      if (Frame* const frame = visit->cell->frame) frame->cancel_if_due();
    }
    ext::Ref<Cell> cell;
  };
  if (!cancellation_due()) return;
  if (loop_ == ext::current_loop()) return strand_->cancel();
  ext::post(*loop_, *new Visit(cell_));
}

}  // namespace weft::actor_detail
