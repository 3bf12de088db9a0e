// Watches, links and timers.
#include <algorithm>

#include <weft/actor/ref.hpp>
#include <weft/errors.hpp>

#include "actor/activation.hpp"

namespace weft {

namespace actor_detail {

namespace {

/// A watch, or one direction of a link. It is in force while it is in the watcher's table. That table, the
/// target's list of observers and the `Down` message each hold a reference to it.
class Watch final : public DeliveryCheck, public Observer {
 public:
  /// A link has no `down`.
  Watch(ActorCell& holder, ActorCell& target, const EnvelopeOps* down)
      : holder_(&holder), target_(&target), down_(down) {}

  static Registrations::Table& table(Registrations& registrations, bool link) noexcept {
    return link ? registrations.links : registrations.watches;
  }

  static void make(ActorCell& holder, ActorCell& target, const EnvelopeOps* down) {
    const auto watching = ext::Ref<Watch>::adopt(new Watch(holder, target, down));
    auto entry = DeliveryCheckRef::share(watching.get());
    {
      const ext::BiasedGuard guard(holder.lock);
      if (!holder.open()) return;
      if (!table(registrations_of(holder), down == nullptr).try_emplace(&target, std::move(entry)).second)
        return;
    }
    watching->retain();
    observe(target, *watching);
  }

  /// Takes the watch on `target` out of the table. If `only` is given, no other watch is taken.
  static DeliveryCheckRef remove(ActorCell& holder, const ActorCell* target, bool link,
                                 const DeliveryCheck* only = nullptr) noexcept {
    const ext::BiasedGuard guard(holder.lock);
    const ColdState* const cold = find_cold_state(holder);
    if (cold == nullptr || !cold->registrations) return {};
    Registrations::Table& registrations = table(*cold->registrations, link);
    const auto found = registrations.find(target);
    if (found == registrations.end() || (only != nullptr && found->second.get() != only)) return {};
    return std::move(registrations.extract(found).mapped());
  }

  static void cancel(const DeliveryCheckRef& entry) noexcept {
    auto* const watching = static_cast<Watch*>(entry.get());
    if (watching != nullptr && unobserve(*watching->target_.get(), *watching)) watching->release();
  }

  bool still_wanted() noexcept override {
    return static_cast<bool>(remove(*holder_.get(), target_.get(), down_ == nullptr, this));
  }

  void ended(const AnyActor& actor, const Exit& exit) noexcept override {
    auto check = DeliveryCheckRef::adopt(this);
    const ext::Ref<ActorCell> holder = holder_.lock();
    if (!holder) return;
    if (down_ != nullptr) {
      Down down{actor, exit};
      signal(*holder, PendingSend(*down_, down, check));
    } else if (still_wanted() && exit.reason != ExitReason::stopped) {
      const std::string how = exit.error ? " failed: " + describe(exit.error) : " was killed";
      fail(*holder, std::make_exception_ptr(LinkBroken("its linked " + title(actor.cell()) + how)));
    }
  }

 private:
  const WeakCell holder_;
  const WeakCell target_;
  const EnvelopeOps* const down_;
};

}  // namespace

void watch(ActorCell& watcher, ActorCell& target, const EnvelopeOps& down) {
  Watch::make(watcher, target, &down);
}
void unwatch(ActorCell& watcher, ActorCell& target) noexcept {
  Watch::cancel(Watch::remove(watcher, &target, false));
}

Timer timer_for(ActorCell& target, ext::FunctionRef<Timer()> arm) {
  const bool own = owning_actor() == &target;
  const ext::RunContext ownerless(target, nullptr, priority_of(target));
  Timer timer = arm();

  std::vector<Registrations::Timed> spent;
  ext::BiasedGuard guard(target.lock);
  if (const bool open = target.open();
      !open || target.mailbox().waiting_timers() > target.mailbox().capacity()) {
    guard.unlock();
    timer.cancel();
    if (open)
      throw MailboxFull("the mailbox of " + title(target) + " is at its max_overdraft, with timers waiting");
    return timer;
  }
  std::vector<Registrations::Timed>& timers = registrations_of(target).timers;
  if (timers.size() == timers.capacity()) {
    // Leaves as much space as there are live timers, so that this costs a constant for each.
    spent.swap(timers);
    const auto live = [](const Registrations::Timed& timed) { return timed.timer.active(); };
    timers.reserve(2 * static_cast<std::size_t>(std::ranges::count_if(spent, live)) + 4);
    for (Registrations::Timed& timed : spent) {
      if (live(timed)) timers.push_back(std::move(timed));
    }
  }
  timers.push_back({timer, own});
  return timer;
}

void cancel_registrations(ActorCell& cell, bool ending) noexcept {
  Registrations cancel;
  std::unique_ptr<Supervised> supervised;
  ext::Ref<Sender> deferred;
  Timer idle_timer;
  {
    const ext::BiasedGuard guard(cell.lock);
    ColdState& cold = *find_cold_state(cell);
    if (ending) {
      supervised = std::move(cold.supervised);
      deferred = std::move(cold.deferred);
      idle_timer = std::exchange(cold.idle_timer, {});
    }
    if (Registrations* const registrations = cold.registrations.get()) {
      cancel.watches.swap(registrations->watches);
      if (ending) cancel.links.swap(registrations->links);
      for (Registrations::Timed& timed : registrations->timers) {
        if (ending || timed.own) cancel.timers.push_back(std::move(timed));
      }
    }
  }
  if (deferred) {  // What the actor has sent must be in before its `Down`.
    MailboxAccess mailbox(*deferred->receiver);
    mailbox->overdraw(*deferred, mailbox.done);
  }
  idle_timer.cancel();
  for (const Registrations::Timed& timed : cancel.timers) timed.timer.cancel();
  for (const auto& [target, watching] : cancel.watches) Watch::cancel(watching);
  for (const auto& [target, watching] : cancel.links) Watch::cancel(watching);
  // The arguments kept for restarts are users' values, whose destructors may start tasks too.
  const ext::RunContext run_context(cell, &cell);
  supervised.reset();
  cell.close();
}

}  // namespace actor_detail

void AnyActor::link(const AnyActor& other) const {
  if (&cell() == &other.cell()) return;
  actor_detail::Watch::make(cell(), other.cell(), nullptr);
  actor_detail::Watch::make(other.cell(), cell(), nullptr);
}

void AnyActor::unlink(const AnyActor& other) const {
  actor_detail::Watch::cancel(actor_detail::Watch::remove(cell(), &other.cell(), true));
  actor_detail::Watch::cancel(actor_detail::Watch::remove(other.cell(), &cell(), true));
}

}  // namespace weft
