#include "kind.hpp"

#include <weft/actor/spawn.hpp>
#include <weft/ext/simulation.hpp>

#include "lines.hpp"

namespace weft::entities::detail {

namespace {

void send_passivate(const AnyRef& entity) {
  actor_detail::signal<Entity>(entity.actor().cell(), Passivate{});
}

/// Waits until each entity has handled the messages that it has now.
void flush(const std::vector<AnyRef>& entities) {
  for (const AnyRef& entity : entities) {
    try {
      entity.actor().ask(Flush{});
    } catch (const ActorStopped&) {  // NOLINT(bugprone-empty-catch): it has none left
    }
  }
}

}  // namespace

Address::Address(std::shared_ptr<Kind> its_kind, std::string_view its_key)
    : kind(std::move(its_kind)), key(its_key), distributed(kind->log()->placement() != nullptr) {}

Kind::Kind(std::shared_ptr<HostState> host, std::string_view name, const Options& options, EntityClass type)
    : host_(std::move(host)),
      name_(name),
      options_(options),
      type_(std::move(type)),
      activations_("weft_entity_activations_total", "Entities that were activated.", {{"kind", name_}}),
      active_count_("weft_entities_active", "Entities that are in memory.", {{"kind", name_}}) {}

void Kind::open_log() {
  log_ = store().open(name_, *this);
  if (log_->placement() == nullptr) return;
  caller_name_ = std::to_string(ext::random_seed());
}

std::string Kind::title(std::string_view key) const { return title_of(name_, key); }

Kind::Stripe& Kind::stripe_of(std::string_view key) noexcept {
  return stripes_[std::hash<std::string_view>()(key) % stripes_.size()];
}

// An actor decides under its cell's lock that it has no reference left.
AnyRef Kind::Entry::lock() const noexcept {
  const ext::BiasedGuard guard(cell->lock);
  if (!cell->open()) return {};
  return {ActorRef<Entity>(ext::Ref<actor_detail::ActorCell>::share(cell)),
          ext::Ref<Address>::share(address)};
}

AnyRef Kind::find(std::string_view key) {
  Stripe& stripe = stripe_of(key);
  AnyRef made;
  for (;;) {
    ext::SpinGuard guard(stripe.lock);
    const auto found = stripe.entries.find(key);
    if (found != stripe.entries.end()) {
      if (AnyRef living = found->second.lock()) return living;
    }
    if (made && stripe.closed) {
      guard.unlock();
      made.actor().stop();
      return made;
    }
    if (made) {
      if (found != stripe.entries.end()) stripe.entries.erase(found);
      stripe.entries.emplace(made.key(), Entry{&made.actor().cell(), &made.address()});
      return made;
    }
    guard.unlock();
    check_name(key, "an entity's key");
    auto address = ext::Ref<Address>::adopt(new Address(shared_from_this(), key));
    // It serves all callers, so it must not take the priority of the first.
    made = {spawn_actor<Entity>({.priority = Priority::normal}, address), address};
  }
}

void Kind::forget(const Address& address) noexcept {
  Stripe& stripe = stripe_of(address.key);
  const ext::SpinGuard guard(stripe.lock);
  const auto found = stripe.entries.find(address.key);
  if (found != stripe.entries.end() && found->second.address == &address) stripe.entries.erase(found);
}

void Kind::add_active(ActorRef<Entity> actor, ext::Ref<Address> address) {
  activations_.add();
  AnyRef victim;
  {
    const std::lock_guard lock(active_mutex_);
    for (std::size_t spared = 0; !victim && active_.size() >= options_.max_active; ++spared) {
      AnyRef oldest = std::move(active_.front());
      active_.pop_front();
      const bool used = oldest.address().used.exchange(false, std::memory_order_relaxed);
      (used && spared <= active_.size() ? active_.emplace_back() : victim) = std::move(oldest);
    }
    active_.emplace_back(std::move(actor), std::move(address));
    active_count_.set(static_cast<double>(active_.size()));
  }
  if (victim) send_passivate(victim);
}

std::vector<AnyRef> Kind::begin_passivation(ext::FunctionRef<bool(Address&)> matches) {
  std::vector<AnyRef> taken;
  {
    const std::lock_guard lock(active_mutex_);
    for (AnyRef& entity : active_) {
      if (matches(entity.address())) taken.push_back(std::move(entity));
    }
    std::erase_if(active_, [](const AnyRef& entity) { return !entity; });
    active_count_.set(static_cast<double>(active_.size()));
  }
  for (const AnyRef& entity : taken) send_passivate(entity);
  return taken;
}

void Kind::passivate_idle() {
  begin_passivation(
      [](Address& address) { return address.idle_periods.fetch_add(1, std::memory_order_relaxed) >= 4; });
}

void Kind::passivate(ext::FunctionRef<bool(std::string_view key)> matches) {
  flush(begin_passivation([&](const Address& address) { return matches(address.key); }));
}

void Kind::note_failed_sends(const std::string& key) {
  if (const std::lock_guard lock(failed_mutex_); !failed_keys_.insert(key).second) return;
  has_failed_keys_.set();
}

std::set<std::string> Kind::await_failed_sends() {
  has_failed_keys_.wait();
  has_failed_keys_.reset();
  const std::lock_guard lock(failed_mutex_);
  return std::exchange(failed_keys_, {});
}

std::vector<AnyRef> Kind::all_actors(bool closing) {
  std::vector<AnyRef> entities;
  for (Stripe& stripe : stripes_) {
    const ext::SpinGuard guard(stripe.lock);
    stripe.closed = closing;
    for (const auto& [key, entry] : stripe.entries) {
      if (AnyRef living = entry.lock()) entities.push_back(std::move(living));
    }
  }
  return entities;
}

void Kind::await_mailboxes() { flush(all_actors(false)); }

void Kind::stop_all() {
  const std::vector<AnyRef> entities = all_actors(true);
  for (const AnyRef& entity : entities) entity.actor().stop();
  for (const AnyRef& entity : entities) entity.actor().join();
  begin_passivation([](const Address& /*address*/) { return true; });
}

std::string Kind::serve(std::string_view key, std::string request) {
  try {
    return find(key).actor().ask(Request{std::move(request)}).take();
  } catch (const ActorStopped&) {
    throw store::Moved(title(key) + " has stopped in this process");
  }
}

}  // namespace weft::entities::detail
