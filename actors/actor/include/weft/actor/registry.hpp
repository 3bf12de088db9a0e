#pragma once

#include <array>
#include <cstddef>
#include <functional>
#include <memory>
#include <unordered_map>
#include <utility>

#include <weft/actor/detail/lease.hpp>
#include <weft/actor/detail/observer.hpp>
#include <weft/actor/spawn.hpp>
#include <weft/once.hpp>

namespace weft {

/// Actors by key. It keeps each alive until it is removed, and forgets it when it ends: with an
/// `idle_timeout`, only those in use take memory, and that timeout does not stop an actor that has just been
/// looked up. A copyable handle for any thread.
template <class Key, class A, class Hash = std::hash<Key>>
class Registry {
 public:
  /// The actor for `key`, made by `spawn_actor<A>(args...)` if there is none. Loops only.
  template <class... Args>
  ActorRef<A> get_or_spawn(const Key& key, Args&&... args) const {
    return get_or(key, [&] { return spawn_actor<A>(std::forward<Args>(args)...); });
  }

  /// The actor for `key`, or else what `make()` returns. There are never two for one key: it waits for
  /// another caller's `make`, and for an actor that is stopping to end. If `make` throws, the next caller
  /// tries.
  template <class Make>
  ActorRef<A> get_or(const Key& key, Make&& make) const {
    checkpoint();
    if (ActorRef<A> found = find(key)) return found;
    for (;;) {
      const Claim claim(*this, key);
      Entry& entry = *claim.entry;
      bool made = false;
      entry.once.call([&] {
        const actor_detail::LeasedSpawns leased;
        entry.fill(make(), claim.entry);
        made = true;
      });
      if (ActorRef<A> actor = entry.actor; actor_detail::lease(actor) || made) return actor;
      entry.actor.join();
      entry.leave();
    }
  }

  /// Empty if there is none, or it has stopped. Never waits.
  ActorRef<A> find(const Key& key) const {
    Shard& shard = shard_of(key);
    ext::SpinGuard guard(shard.lock);
    const auto found = shard.entries.find(key);
    if (found == shard.entries.end() || !found->second->once.done()) return {};
    ActorRef<A> actor = found->second->actor;
    guard.unlock();
    if (!actor_detail::lease(actor)) return {};
    return actor;
  }

  /// Forgets the actor, which lives on if it has other references. False if there is none. Never waits.
  bool remove(const Key& key) const {
    const std::shared_ptr<Entry> entry = shard_of(key).find(key);
    if (!entry || !entry->once.done()) return false;
    entry->stop_observing();
    return entry->leave();
  }

  /// Never waits.
  std::size_t size() const noexcept {
    std::size_t total = 0;
    for (Shard& shard : *shards_) {
      const ext::SpinGuard guard(shard.lock);
      total += shard.entries.size();
    }
    return total;
  }

 private:
  struct Shard;

  struct Entry final : actor_detail::Observer {
    Entry(Key its_key, std::weak_ptr<Shard> its_shard)
        : key(std::move(its_key)), shard(std::move(its_shard)) {}

    void fill(ActorRef<A> made, std::shared_ptr<Entry> self) {
      actor_detail::ActorCell& cell = made.cell();
      actor = std::move(made);
      while_observing = std::move(self);
      observe(cell, *this);
    }

    void ended(const AnyActor& /*actor*/, const Exit& /*exit*/) noexcept override {
      const std::shared_ptr<Entry> self = std::move(while_observing);
      leave();
    }

    void stop_observing() noexcept {
      if (actor && unobserve(actor.cell(), *this)) while_observing.reset();
    }

    /// The caller holds another reference. With `if_unclaimed`, it stays for a caller who may yet fill it.
    bool leave(bool if_unclaimed = false) noexcept {
      const std::shared_ptr<Shard> home = shard.lock();
      if (!home) return false;
      const ext::SpinGuard guard(home->lock);
      if (if_unclaimed && (--claims != 0 || once.done())) return false;
      const auto found = home->entries.find(key);
      if (found == home->entries.end() || found->second.get() != this) return false;
      home->entries.erase(found);
      return true;
    }

    const Key key;
    const std::weak_ptr<Shard> shard;
    Once once;
    ActorRef<A> actor;  ///< Written in `once`.
    std::shared_ptr<Entry> while_observing;
    std::size_t claims = 0;  ///< Callers of `get_or` that came before it was filled. Under the shard's lock.
  };

  struct alignas(detail::cache_line) Shard {
    ~Shard() {
      for (const auto& [key, entry] : entries) entry->stop_observing();
    }

    std::shared_ptr<Entry> find(const Key& key) {
      const ext::SpinGuard guard(lock);
      const auto found = entries.find(key);
      return found != entries.end() ? found->second : nullptr;
    }

    ext::SpinLock lock;
    std::unordered_map<Key, std::shared_ptr<Entry>, Hash> entries;  ///< Under `lock`.
  };

  /// Finds or adds an entry, and removes it again if everyone fails to fill it.
  struct Claim {
    Claim(const Registry& registry, const Key& key) {
      Shard& shard = registry.shard_of(key);
      const ext::SpinGuard guard(shard.lock);
      auto found = shard.entries.find(key);
      if (found == shard.entries.end()) {
        const std::shared_ptr<Shard> home(registry.shards_, &shard);
        found = shard.entries.emplace(key, std::make_shared<Entry>(key, home)).first;
      }
      entry = found->second;
      counted = !entry->once.done();
      if (counted) ++entry->claims;
    }
    Claim(const Claim&) = delete;
    Claim& operator=(const Claim&) = delete;
    ~Claim() {
      if (counted) entry->leave(true);
    }

    std::shared_ptr<Entry> entry;
    bool counted;
  };

  using Shards = std::array<Shard, 17>;

  Shard& shard_of(const Key& key) const { return (*shards_)[Hash{}(key) % shards_->size()]; }

  std::shared_ptr<Shards> shards_ = std::make_shared<Shards>();
};

}  // namespace weft
