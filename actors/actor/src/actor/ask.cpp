#include <weft/actor/detail/post.hpp>
#include <weft/errors.hpp>
#include <weft/ext/direct_call.hpp>

#include "actor/activation.hpp"
#include "actor/waits.hpp"

namespace weft::actor_detail {

namespace {

struct Unanswered : ActorStopped {
  using ActorStopped::ActorStopped;
};

std::exception_ptr stopped_before_answering(const ActorCell& actor) {
  return std::make_exception_ptr(Unanswered(title(actor) + " stopped before it had answered"));
}

}  // namespace

void ask_for_owner(Ask& state, ActorCell& cell, ext::FunctionRef<void()> ask) {
  state.asker = owning_actor();
  wait_as(state.asker, state, cell, ask);
}

void DirectAsk::attempt() noexcept { ext::call_directly(&Activation::answer, this); }

void DirectAsk::await(Ask& ask, Waiter& waiter) {
  const auto kept = ext::Ref<ActorCell>::share(&cell);
  ask.posted.store(true, std::memory_order_relaxed);
  responder->ask.reset(&ask);
  try {
    ask_for_owner(ask, cell, [&] { ask.await(waiter); });
  } catch (...) {
    ask.withdraw();  // The handler is on this loop, so no answer is on its way.
    throw;
  }
}

bool Ask::withdraw() noexcept {
  // Or a `Reply` in an actor's state would keep that actor alive for nobody.
  OwedReply owed;
  const ext::SpinGuard guard(lock);
  to.store(nullptr, std::memory_order_relaxed);
  kept_.swap(owed);
  return std::exchange(waiter, nullptr) != nullptr;
}

void Ask::await(Waiter& its_waiter) {
  ActorWait(*this).park(its_waiter, [this] { return withdraw(); });
  if (error_) std::rethrow_exception(std::exchange(error_, nullptr));
}

void Ask::leave() noexcept {
  if (holders_.load(std::memory_order_acquire) != 1) return drop();
  lock.await_release();
  delete this;
}

void Ask::share() noexcept {
  const ext::SpinGuard guard(lock);
  holders_.store(holders_.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
}

inline void Ask::release(ext::SpinGuard& guard) noexcept {
  const std::uint32_t left = holders_.load(std::memory_order_relaxed) - 1;
  holders_.store(left, std::memory_order_release);
  guard.unlock();
  if (left == 0) delete this;
}

bool Ask::answer(std::exception_ptr&& error) noexcept {
  ext::SpinGuard guard(lock);
  to.store(nullptr, std::memory_order_relaxed);
  Waiter* const waiting = std::exchange(waiter, nullptr);
  if (waiting != nullptr && error) error_ = std::move(error);
  release(guard);
  if (waiting != nullptr) waiting->wake();
  return waiting != nullptr;
}

std::exception_ptr handler_error(ActorCell& actor) noexcept {
  try {
    throw;
  } catch (const Cancelled&) {
    return stopped_before_answering(actor);
  } catch (...) {
    // Only the actor's own activations change `supervised`.
    const ColdState* const cold = actor.cold.load(std::memory_order_acquire);
    if (cold != nullptr && cold->options.restart_after_failed_ask && cold->supervised)
      static_cast<Activation*>(actor.activation)->note_failure();
    return std::current_exception();
  }
}

void Ask::conclude(ActorCell& actor, std::exception_ptr&& error) noexcept {
  if (answer(std::move(error)) || !error) return;  // NOLINT(bugprone-use-after-move): see below
  try {
    std::rethrow_exception(error);  // NOLINT(bugprone-use-after-move): an error that nobody takes stays
  } catch (const Unanswered&) {     // NOLINT(bugprone-empty-catch): no handler threw it
  } catch (...) {
    report_error(title(actor), std::current_exception());
  }
}

void Ask::drop() noexcept {
  ext::SpinGuard guard(lock);
  if (waiter == nullptr || holders_.load(std::memory_order_relaxed) > 2) return release(guard);
  guard.unlock();
  ActorCell* const actor = owning_actor();
  bool ending = false;
  if (actor != nullptr) {
    const ext::BiasedGuard actor_guard(actor->lock);
    ending = actor->activation != nullptr &&
             (actor->activation->stopping() || actor->activation->cancellation_due());
  }
  answer(ending ? stopped_before_answering(*actor) : std::make_exception_ptr(BrokenPromise()));
}

void Ask::mark_kept() noexcept {
  const ext::SpinGuard guard(lock);
  kind = Kind::reply;
  if (!kept_) OwedReply(to.load(std::memory_order_relaxed)).swap(kept_);
}

bool Ask::redirect(ActorCell& target) {
  OwedReply other(&target);
  ext::Ref<ActorCell> blocked;
  bool in_graph = false;
  {
    const ext::SpinGuard guard(lock);
    if (waiter == nullptr) return true;
    kept_.swap(other);
    kind = Kind::ask;
    posted.store(false, std::memory_order_relaxed);
    to.store(&target);
    blocked = ext::Ref<ActorCell>::share(asker);
    in_graph = searched;
  }
  if (in_graph) ext::KnownWait::parties_changed();
  std::exception_ptr deadlock = blocked ? break_cycle(*blocked, *this, target) : nullptr;
  if (!deadlock) return true;
  share();
  answer(std::move(deadlock));
  return false;
}

}  // namespace weft::actor_detail
