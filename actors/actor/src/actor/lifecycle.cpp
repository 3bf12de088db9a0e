// An actor's object from its constructor to its destructor, and the end of its cell.
#include <weft/errors.hpp>
#include <weft/ext/post.hpp>

#include "actor/activation.hpp"
#include "actor/actor_list.hpp"
#include "actor/waits.hpp"

namespace weft::actor_detail {

using Lifecycle = ActorCell::Lifecycle;
using Stage = ActorCell::Stage;
using Status = ActorCell::Status;

struct Activation::Construction {
  const ext::Work& lender;
  ext::Owner* spawner;         ///< What the constructor holds up, if anything.
  std::optional<Wait> wait{};  ///< Published only if the constructor waits.
};

const ext::Work* Activation::enclosing_work() const noexcept {
  return construction_ != nullptr && &construction_->lender != &cell_ ? &construction_->lender : nullptr;
}

void Activation::hold_up_spawner() noexcept {
  ActorCell* const spawner = construction_->wait ? nullptr : as_actor(construction_->spawner);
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
    std::swap(cold_state_of(cell_).error, error);
    end(guard, ExitReason::failed);
    throw;
  }
  release_spawner();
  const bool starts = cell_.actor_class().on_start != nullptr;
  ext::BiasedGuard guard(cell_.lock);
  cell_.stage = starts ? Stage::starting : Stage::started;
  const ColdState* const cold = find_cold_state(cell_);
  if (cold != nullptr && cold->supervised) cold->supervised->constructed = true;
  cell_.control_pending = cell_.control_pending || starts;
  const bool work = cell_.control_pending || cold != nullptr || cell_.mailbox().has_messages();
  leave(guard, work ? Status::queued : Status::idle, ext::QueuePosition::next);
}

void Activation::note_failure() noexcept {
  try {
    throw;
  } catch (const Cancelled&) {
    if (run_context_->cancelled()) return;
  } catch (...) {  // NOLINT(bugprone-empty-catch): it is taken up below
  }
  ext::BiasedGuard guard(cell_.lock);
  interrupt();
  cell_.control_pending = true;
  ColdState& cold = cold_state_of(cell_);
  if (!cold.error && cell_.lifecycle != Lifecycle::killed) {
    cold.error = std::current_exception();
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
  stopping_ = true;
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

/// Destroys a supervised actor's object. The mailbox is kept, and the actor waits for its supervisor.
void Activation::stop_for_restart(ext::BiasedGuard& guard, ColdState& cold) noexcept {
  Supervised& supervised = *cold.supervised;
  std::exception_ptr error = std::exchange(cold.error, nullptr);
  supervised.down = true;
  tear_down(guard);
  cancel_registrations(cell_, false);

  guard.relock();
  cell_.mailbox().rewind();
  supervised.stop_for_restart = supervised.on_stop_cancelled = false;
  if (error) supervised.restart = false;
  std::optional<Promise<bool>> settled;
  if (!supervised.restart) settled.swap(supervised.settled);
  guard.unlock();

  const bool failed = static_cast<bool>(error);
  const bool heard = !failed || supervised.notify(*supervised.supervisor, cell_, error);
  if (settled) settled->set_value(!failed);
  settled.reset();

  guard.relock();
  if (heard) return leave(guard, Status::queued);
  if (!cold.error) std::swap(cold.error, error);
  end(guard, ExitReason::failed);
}

void Activation::restart(ext::BiasedGuard& guard, ColdState& cold) noexcept {
  Supervised& supervised = *cold.supervised;
  guard.unlock();
  bool built = true;
  try {
    supervised.factory->build(cell_);
  } catch (...) {
    built = false;
    note_failure();
  }
  guard.relock();
  if (!built) return;

  cell_.stage = cell_.actor_class().on_start != nullptr ? Stage::starting : Stage::started;
  supervised.down = false;
  cold.restarts += 1;
  if (supervised.stop_for_restart) return;
  supervised.restart = false;
  std::optional<Promise<bool>> settled;
  settled.swap(supervised.settled);
  guard.unlock();
  if (settled) settled->set_value(true);
  settled.reset();
  guard.relock();
}

void Activation::end(ext::BiasedGuard& guard, ExitReason reason) noexcept {
  if (cell_.open()) cell_.lifecycle = Lifecycle::draining;
  Senders done;
  cell_.mailbox().close(done);
  ChunkQueue left = cell_.mailbox().drain();
  if (ColdState* const cold = find_cold_state(cell_); cold != nullptr || !left.empty()) [[unlikely]] {
    std::exception_ptr error;
    // A supervisor has been told of its temporary child's failure.
    const bool told = cold != nullptr && cold->supervised && cold->supervised->failure_is_final &&
                      cold->options.restart == Restart::temporary;
    if (cold != nullptr)
      error = reason == ExitReason::failed ? cold->error : std::exchange(cold->error, nullptr);
    guard.unlock();
    resume(done);
    if (error && construction_ == nullptr && !told) report_error(title(cell_), error);
    error = nullptr;
    make_dead_letters(cell_, left, DeadLetter::Reason::stopped);
    guard.relock();
  }
  tear_down(guard);
  conclude(reason);
}

void Activation::conclude(ExitReason reason) noexcept {
  if (cell_.cold.load(std::memory_order_acquire) != nullptr) cancel_registrations(cell_, true);
  remove_from_list(cell_);

  ext::BiasedGuard guard(cell_.lock);
  cell_.lifecycle = static_cast<Lifecycle>(static_cast<int>(Lifecycle::ended) + static_cast<int>(reason));
  cell_.activation = nullptr;
  ColdState* const cold = find_cold_state(cell_);
  if (cold == nullptr || cold->observers.empty()) return free_if_unused(cell_, guard);

  // Nobody else touches the list of an actor that has ended.
  const AnyActor actor(ext::Ref<ActorCell>::share(&cell_));
  guard.unlock();
  const Exit exit{reason, cold->error};
  while (Observer* observer = cold->observers.pop_front()) observer->ended(actor, exit);
}

bool Activation::cancellation_due() const noexcept {
  if (run_context_ == nullptr) return false;
  if (cell_.lifecycle == Lifecycle::killed) return true;
  const ColdState* const cold = find_cold_state(cell_);
  if (cold == nullptr) return false;
  const Supervised* const supervised = cold->supervised.get();
  if (stopping_) return supervised != nullptr && supervised->on_stop_cancelled;
  return cold->error || (supervised != nullptr && supervised->stop_for_restart);
}

void Activation::cancel_if_due() noexcept {
  if (!cancellation_due()) return;
  if (loop_ == ext::current_loop()) return run_context_->cancel();
  // Only its own thread may cancel a run context. By the time this gets there, the activation may have ended.
  ext::post(*loop_, [cell = ext::Ref<ActorCell>::share(&cell_)] {
    const ext::BiasedGuard guard(cell->lock);
    if (Activation* const activation = cell->activation) activation->cancel_if_due();
  });
}

}  // namespace weft::actor_detail
