// An actor's object from its constructor to its destructor, and the end of its cell.
#include <weft/errors.hpp>

#include "actor/activation.hpp"
#include "actor/census.hpp"
#include "actor/waits.hpp"

namespace weft::actor_detail {

using Life = Cell::Life;
using Stage = Cell::Stage;
using Status = Cell::Status;

struct Activation::Construction {
  const ext::Work& lender;
  ext::Owner* spawner;         ///< What the constructor holds up, if anything.
  std::optional<Wait> wait{};  ///< Published only if the constructor waits.
};

const ext::Work* Activation::enclosing_work() const noexcept {
  return construction_ != nullptr && &construction_->lender != &cell_ ? &construction_->lender : nullptr;
}

void Activation::hold_up_spawner() noexcept {
  Cell* const spawner = construction_->wait ? nullptr : as_actor(construction_->spawner);
  if (spawner == nullptr) return;
  spawner->activation->before_waiting();
  publish(*spawner, construction_->wait.emplace(Wait::Kind::spawn, cell_));
}

void Activation::construct(ext::FunctionRef<void()> constructor) {
  ext::RunContext& spawning = *ext::RunContext::current();
  Construction construction{spawning.work(),
                            &spawning.work() == spawning.owner() ? spawning.owner() : nullptr};
  construction_ = &construction;
  {
    // A supervisor or the runtime's end may have found it already.
    const ext::BiasedGuard guard(cell_.lock);
    cell_.activation = this;
  }
  const auto release_spawner = [&] {
    if (construction.wait) retract(*as_actor(construction.spawner));
    construction.spawner = nullptr;
  };
  try {
    const ext::RunContext::ScopedWork scoped_work(spawning, cell_, &cell_);
    spawning.set_priority(priority_of(cell_));
    constructor();
  } catch (...) {
    release_spawner();
    const ext::RunContext run_context(cell_, &cell_);
    ext::BiasedGuard guard(cell_.lock);
    std::exception_ptr error = std::current_exception();
    std::swap(extra_of(cell_).error, error);
    end(guard, ExitReason::failed);
    throw;
  }
  release_spawner();
  const bool starts = cell_.actor_class().on_start != nullptr;
  ext::BiasedGuard guard(cell_.lock);
  cell_.stage = starts ? Stage::starting : Stage::started;
  const Extra* const extra = find_extra(cell_);
  if (extra != nullptr && extra->supervised) extra->supervised->born = true;
  cell_.attention = cell_.attention || starts;
  const bool work = cell_.attention || extra != nullptr || cell_.mailbox().has_messages();
  leave(guard, work ? Status::queued : Status::idle, ext::QueuePosition::next);
}

/// Makes the exception in flight the actor's failure, unless it is the cancellation that the actor was sent.
void Activation::note_failure() noexcept {
  try {
    throw;
  } catch (const Cancelled&) {
    if (run_context_->cancelled()) return;
  } catch (...) {  // NOLINT(bugprone-empty-catch): it is taken up below
  }
  ext::BiasedGuard guard(cell_.lock);
  interrupt();
  cell_.attention = true;
  Extra& extra = extra_of(cell_);
  if (!extra.error && cell_.life != Life::killed) {
    extra.error = std::current_exception();
    return;
  }
  guard.unlock();
  report_error(title(cell_), std::current_exception());
}

void Activation::start(ext::BiasedGuard& guard) noexcept {
  guard.unlock();
  Stage reached = Stage::started;
  try {
    cell_.actor_class().on_start(cell_);
  } catch (...) {
    note_failure();
    reached = Stage::starting;
  }
  guard.relock();
  cell_.stage = reached;
}

/// Calls `on_stop`, ends the actor's tasks and callbacks, and destroys its object. Unlocks.
void Activation::tear_down(ext::BiasedGuard& guard) noexcept {
  const ActorClass& type = cell_.actor_class();
  const Stage stage = std::exchange(cell_.stage, Stage::unbuilt);
  winding_down_ = true;
  if (stage == Stage::started && type.on_stop != nullptr) {
    ext::RunContext run_context(cell_, &cell_, priority_of(cell_));
    run_context_ = &run_context;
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
  run_context_ = nullptr;
  guard.unlock();
  if (type.destroy == nullptr && !cell_.has_children()) return;
  // A destructor cannot be told that it is cancelled, so it has a run context that never is.
  const ext::RunContext run_context(cell_, &cell_, priority_of(cell_));
  cell_.close();
  if (stage != Stage::unbuilt && type.destroy != nullptr) type.destroy(cell_);
  cell_.close();
}

/// Takes a supervised actor down, with its mailbox intact, until its supervisor says otherwise.
void Activation::fall(ext::BiasedGuard& guard, Extra& extra) noexcept {
  Supervised& supervised = *extra.supervised;
  std::exception_ptr error = std::exchange(extra.error, nullptr);
  supervised.down = true;
  tear_down(guard);
  cut_ties(cell_, false);

  guard.relock();
  cell_.mailbox().rewind();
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
  if (heard) return leave(guard, Status::queued);
  if (!extra.error) std::swap(extra.error, error);
  end(guard, ExitReason::failed);
}

void Activation::rise(ext::BiasedGuard& guard, Extra& extra) noexcept {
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
  if (!built) return;

  cell_.stage = cell_.actor_class().on_start != nullptr ? Stage::starting : Stage::started;
  supervised.down = false;
  extra.restarts += 1;
  if (supervised.fall) return;
  supervised.rise = false;
  std::optional<Promise<bool>> settled;
  settled.swap(supervised.settled);
  guard.unlock();
  if (settled) settled->set_value(true);
  settled.reset();
  guard.relock();
}

void Activation::end(ext::BiasedGuard& guard, ExitReason reason) noexcept {
  if (cell_.open()) cell_.life = Life::draining;
  Senders done;
  cell_.mailbox().close(done);
  Chain left = cell_.mailbox().drain();
  if (Extra* const extra = find_extra(cell_); extra != nullptr || !left.empty()) [[unlikely]] {
    std::exception_ptr error;
    if (extra != nullptr)
      error = reason == ExitReason::failed ? extra->error : std::exchange(extra->error, nullptr);
    guard.unlock();
    resume(done);
    if (error && construction_ == nullptr) report_error(title(cell_), error);
    error = nullptr;
    bury(cell_, left, DeadLetter::Reason::stopped);
    guard.relock();
  }
  tear_down(guard);
  conclude(reason);
}

void Activation::conclude(ExitReason reason) noexcept {
  if (cell_.extra.load(std::memory_order_acquire) != nullptr) cut_ties(cell_, true);
  strike_off(cell_);

  ext::BiasedGuard guard(cell_.lock);
  cell_.life = static_cast<Life>(static_cast<int>(Life::ended) + static_cast<int>(reason));
  cell_.activation = nullptr;
  Extra* const extra = find_extra(cell_);
  if (extra == nullptr || extra->observers.empty()) return free_if_unused(cell_, guard);

  // Nobody else touches the list of an actor that has ended.
  const AnyActor actor(ext::Ref<Cell>::share(&cell_));
  guard.unlock();
  const Exit exit{reason, extra->error};
  while (Observer* observer = extra->observers.pop_front()) observer->ended(actor, exit);
}

bool Activation::cancellation_due() const noexcept {
  if (run_context_ == nullptr) return false;
  if (cell_.life == Life::killed) return true;
  const Extra* const extra = find_extra(cell_);
  if (extra == nullptr) return false;
  const Supervised* const supervised = extra->supervised.get();
  if (winding_down_) return supervised != nullptr && supervised->hurried;
  return extra->error || (supervised != nullptr && supervised->fall);
}

void Activation::cancel_if_due() noexcept {
  /// Only its own thread may cancel a run context. By the time this gets there, the activation may have moved
  /// on.
  struct Visit final : ext::Runnable, ext::Pooled {
    explicit Visit(Cell& visited) noexcept : Runnable(&arrive), cell(ext::Ref<Cell>::share(&visited)) {}
    static void arrive(Runnable& self) noexcept {
      const std::unique_ptr<Visit> visit(static_cast<Visit*>(&self));
      const ext::BiasedGuard guard(visit->cell->lock);
      if (Activation* const activation = visit->cell->activation) activation->cancel_if_due();
    }
    ext::Ref<Cell> cell;
  };
  if (!cancellation_due()) return;
  if (loop_ == ext::current_loop()) return run_context_->cancel();
  ext::post(*loop_, *new Visit(cell_));
}

}  // namespace weft::actor_detail
