// Watches, links and timers.
#include <algorithm>

#include <weft/actor/ref.hpp>
#include <weft/errors.hpp>

#include "actor/activation.hpp"

namespace weft {

namespace actor_detail {

namespace {

/// One actor's interest in the end of another. It counts for as long as it is in the first one's table. That
/// table, the second one's observers and the `Down` each hold a reference.
class Tie final : public Ticket, public Observer {
 public:
  /// A link has no `down`.
  Tie(Cell& holder, Cell& target, const RecordOps* down) : holder_(&holder), target_(&target), down_(down) {}

  static Ties::Table& table(Ties& ties, bool link) noexcept { return link ? ties.links : ties.watches; }

  static void make(Cell& holder, Cell& target, const RecordOps* down) {
    const auto tie = ext::Ref<Tie>::adopt(new Tie(holder, target, down));
    auto entry = TicketHold::share(tie.get());
    {
      const ext::BiasedGuard guard(holder.lock);
      if (!holder.open()) return;
      if (!table(ties_of(holder), down == nullptr).try_emplace(&target, std::move(entry)).second) return;
    }
    tie->retain();
    observe(target, *tie);
  }

  /// Takes the tie to `target` out of the table, if there is one and it is `only`, or that is null.
  static TicketHold remove(Cell& holder, const Cell* target, bool link,
                           const Ticket* only = nullptr) noexcept {
    const ext::BiasedGuard guard(holder.lock);
    const Extra* const extra = find_extra(holder);
    if (extra == nullptr || !extra->ties) return {};
    Ties::Table& ties = table(*extra->ties, link);
    const auto found = ties.find(target);
    if (found == ties.end() || (only != nullptr && found->second.get() != only)) return {};
    return std::move(ties.extract(found).mapped());
  }

  static void cut(const TicketHold& entry) noexcept {
    auto* const tie = static_cast<Tie*>(entry.get());
    if (tie != nullptr && unobserve(*tie->target_.get(), *tie)) tie->release();
  }

  bool redeem() noexcept override {
    return static_cast<bool>(remove(*holder_.get(), target_.get(), down_ == nullptr, this));
  }

  void ended(const AnyActor& actor, const Exit& exit) noexcept override {
    auto ticket = TicketHold::adopt(this);
    const ext::Ref<Cell> holder = holder_.lock();
    if (!holder) return;
    if (down_ != nullptr) {
      Down down{actor, exit};
      signal(*holder, Draft(*down_, down, ticket));
    } else if (redeem() && exit.reason != ExitReason::stopped) {
      const std::string how = exit.error ? " failed: " + describe(exit.error) : " was killed";
      fail(*holder, std::make_exception_ptr(LinkBroken("its linked " + title(actor.cell()) + how)));
    }
  }

 private:
  const WeakCell holder_;
  const WeakCell target_;
  const RecordOps* const down_;
};

}  // namespace

void watch(Cell& watcher, Cell& target, const RecordOps& down) { Tie::make(watcher, target, &down); }
void unwatch(Cell& watcher, Cell& target) noexcept { Tie::cut(Tie::remove(watcher, &target, false)); }

Timer timer_for(Cell& target, ext::FunctionRef<Timer()> arm) {
  const bool own = owning_actor() == &target;
  const ext::RunContext ownerless(target, nullptr, priority_of(target));
  Timer timer = arm();

  std::vector<Ties::Timed> spent;
  ext::BiasedGuard guard(target.lock);
  if (const bool open = target.open();
      !open || target.mailbox().waiting_timers() > target.mailbox().capacity()) {
    guard.unlock();
    timer.cancel();
    if (open)
      throw MailboxFull("the mailbox of " + title(target) + " is at its max_overdraft, with timers waiting");
    return timer;
  }
  std::vector<Ties::Timed>& timers = ties_of(target).timers;
  if (timers.size() == timers.capacity()) {
    // Leaves as much space as there are live timers, so that this costs a constant for each.
    spent.swap(timers);
    const auto live = [](const Ties::Timed& timed) { return timed.timer.active(); };
    timers.reserve(2 * static_cast<std::size_t>(std::ranges::count_if(spent, live)) + 4);
    for (Ties::Timed& timed : spent) {
      if (live(timed)) timers.push_back(std::move(timed));
    }
  }
  timers.push_back({timer, own});
  return timer;
}

void cut_ties(Cell& cell, bool for_good) noexcept {
  Ties cut;
  std::unique_ptr<Supervised> supervised;
  ext::Ref<Sender> deferred;
  Timer idle_timer;
  {
    const ext::BiasedGuard guard(cell.lock);
    Extra& extra = *find_extra(cell);
    if (for_good) {
      supervised = std::move(extra.supervised);
      deferred = std::move(extra.deferred);
      idle_timer = std::exchange(extra.idle_timer, {});
    }
    if (Ties* const ties = extra.ties.get()) {
      cut.watches.swap(ties->watches);
      if (for_good) cut.links.swap(ties->links);
      for (Ties::Timed& timed : ties->timers) {
        if (for_good || timed.own) cut.timers.push_back(std::move(timed));
      }
    }
  }
  if (deferred) {  // What the actor has sent must be in before its `Down`.
    MailboxAccess mailbox(*deferred->receiver);
    mailbox->overdraw(*deferred, mailbox.done);
  }
  idle_timer.cancel();
  for (const Ties::Timed& timed : cut.timers) timed.timer.cancel();
  for (const auto& [target, tie] : cut.watches) Tie::cut(tie);
  for (const auto& [target, tie] : cut.links) Tie::cut(tie);
  // The arguments kept for restarts are users' values, whose destructors may start tasks too.
  const ext::RunContext run_context(cell, &cell);
  supervised.reset();
  cell.close();
}

}  // namespace actor_detail

void AnyActor::link(const AnyActor& other) const {
  if (&cell() == &other.cell()) return;
  actor_detail::Tie::make(cell(), other.cell(), nullptr);
  actor_detail::Tie::make(other.cell(), cell(), nullptr);
}

void AnyActor::unlink(const AnyActor& other) const {
  actor_detail::Tie::cut(actor_detail::Tie::remove(cell(), &other.cell(), true));
  actor_detail::Tie::cut(actor_detail::Tie::remove(other.cell(), &cell(), true));
}

}  // namespace weft
