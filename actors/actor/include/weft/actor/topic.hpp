#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <unordered_map>
#include <utility>
#include <vector>

#include <weft/actor/detail/fan_out.hpp>
#include <weft/actor/recipient.hpp>

namespace weft {

/// A set of actors that each get a copy of what is published. It keeps them alive until they unsubscribe or
/// stop. A copyable handle for any thread, in which only `publish` waits.
template <class Message>
class Topic {
 public:
  /// False if the actor has subscribed already, or has stopped.
  bool subscribe(const Recipient<Message>& actor) const {
    if (!actor.alive()) return false;
    const std::uintptr_t id = actor.id();
    Snapshot outdated;
    ext::SpinGuard guard(shared_->lock);
    if (!shared_->add(id, actor)) return false;
    outdated.swap(shared_->snapshot);
    const bool grown = shared_->members.size() >= 2 * shared_->size_when_pruned + 16;
    guard.unlock();
    if (grown) prune(*snapshot());
    return true;
  }

  /// False if it had not. A `publish` that is under way may still reach it.
  bool unsubscribe(const AnyActor& actor) const {
    std::optional<Recipient<Message>> gone;
    Snapshot outdated;
    const ext::SpinGuard guard(shared_->lock);
    gone = shared_->remove(actor.id());
    if (gone) outdated.swap(shared_->snapshot);
    return gone.has_value();
  }

  /// Sends to every subscriber, those with room first, and returns how many accepted the message. It waits
  /// for the slowest, unless that one's mailbox has another policy. If the caller is cancelled, some may have
  /// it.
  std::size_t publish(const Message& message) const {
    const Topic kept = *this;
    const Snapshot subscribers = snapshot();
    const std::size_t accepted = actor_detail::fan_out(*subscribers, message);
    if (accepted != subscribers->size()) kept.prune(*subscribers);
    return accepted;
  }

  /// How many subscribers take messages.
  std::size_t size() const { return prune(*snapshot()); }

 private:
  using List = std::vector<Recipient<Message>>;
  using Snapshot = std::shared_ptr<const List>;

  struct Shared {
    bool add(std::uintptr_t id, const Recipient<Message>& actor) {
      if (places.contains(id)) return false;
      members.push_back(actor);
      try {
        places.emplace(id, members.size() - 1);
      } catch (...) {
        members.pop_back();
        throw;
      }
      return true;
    }

    std::optional<Recipient<Message>> remove(std::uintptr_t id) noexcept {
      const auto place = places.extract(id);
      if (!place) return std::nullopt;
      std::optional<Recipient<Message>> gone = std::move(members[place.mapped()]);
      if (place.mapped() + 1 != members.size()) {
        places.find(members.back().id())->second = place.mapped();
        members[place.mapped()] = std::move(members.back());
      }
      members.pop_back();
      return gone;
    }

    ext::SpinLock lock;  ///< Guards the rest.
    List members;        ///< Their order owes nothing to addresses, so that a simulation repeats it.
    std::unordered_map<std::uintptr_t, std::size_t> places;  ///< In `members`, by id.
    Snapshot snapshot;                                       ///< Of `members`, or null if they have changed.
    std::size_t size_when_pruned = 0;
  };

  Snapshot snapshot() const {
    const ext::SpinGuard guard(shared_->lock);
    if (!shared_->snapshot) shared_->snapshot = std::make_shared<const List>(shared_->members);
    return shared_->snapshot;
  }

  /// Forgets those that have stopped, and returns how many are left.
  std::size_t prune(const List& subscribers) const {
    for (const AnyActor& subscriber : subscribers) {
      if (!subscriber.alive()) unsubscribe(subscriber);
    }
    const ext::SpinGuard guard(shared_->lock);
    return shared_->size_when_pruned = shared_->members.size();
  }

  std::shared_ptr<Shared> shared_ = std::make_shared<Shared>();
};

}  // namespace weft
