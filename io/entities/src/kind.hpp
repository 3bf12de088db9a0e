// The entities of one class in one process: the actor of each key, and which of them are active. Any thread,
// except where noted.
#pragma once

#include <array>
#include <atomic>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include <weft/entities/host.hpp>
#include <weft/event.hpp>
#include <weft/metrics.hpp>
#include <weft/task.hpp>

#include "outbox.hpp"

namespace weft::entities::detail {

struct HostState {
  /// Null if none is open.
  std::shared_ptr<Kind> find(ext::FunctionRef<bool(const Kind&)> matches) const;

  std::unique_ptr<store::Store> store;
  mutable std::mutex mutex;                  ///< Guards the rest.
  std::vector<std::shared_ptr<Kind>> kinds;  ///< Each refers back to this, so `close` empties it.
  std::vector<Task<>> tasks;
};

/// 10 ms, doubled for each earlier failure, up to `longest`.
inline std::chrono::nanoseconds backoff_after(int earlier_failures,
                                              std::chrono::nanoseconds longest) noexcept {
  return std::min<std::chrono::nanoseconds>(std::chrono::milliseconds(10L << std::min(earlier_failures, 30)),
                                            longest);
}

class Kind final : public store::Server, public std::enable_shared_from_this<Kind> {
 public:
  Kind(std::shared_ptr<HostState> host, std::string_view name, const Options& options, EntityClass type);
  virtual ~Kind() = default;

  /// Before any other use. It may wait.
  void open_log();

  const std::string& name() const noexcept { return name_; }
  const Options& options() const noexcept { return options_; }
  const EntityClass& type() const noexcept { return type_; }
  HostState& host() const noexcept { return *host_; }
  store::Store& store() const noexcept { return *host_->store; }
  const std::shared_ptr<store::Log>& log() const noexcept { return log_; }
  Outbox& outbox() noexcept { return outbox_; }
  std::string title(std::string_view key) const;

  /// This process's name among the callers of an entity. Empty unless the store is shared.
  const std::string& caller_name() const noexcept { return caller_name_; }
  std::uint64_t next_call_number() noexcept { return calls_.fetch_add(1, std::memory_order_relaxed); }

  /// Loops only.
  AnyRef find(std::string_view key);
  /// For the destructor of the key's actor.
  void forget(const Address& address) noexcept;

  /// Keeps the actor until it has been sent `Passivate`, and makes room for it by passivating another.
  void add_active(ActorRef<Entity> actor, ext::Ref<Address> address);
  /// To be called four times in each idle timeout.
  void passivate_idle();

  /// The key's entity must be sent `RetrySends`. Never waits.
  void note_failed_sends(const std::string& key);
  /// Waits until there are such keys, and takes them.
  std::set<std::string> await_failed_sends();

  void await_mailboxes();
  /// Ends every actor in an orderly way, and refuses new ones.
  void stop_all();

  std::string serve(std::string_view key, std::string request) override;
  void passivate(ext::FunctionRef<bool(std::string_view key)> matches) override;

 private:
  /// Neither pointer owns. The actor's destructor removes the entry.
  struct Entry {
    actor_detail::ActorCell* cell;
    Address* address;
    /// Empty if the actor has begun to end.
    AnyRef lock() const noexcept;
  };
  struct alignas(weft::detail::cache_line) Stripe {
    ext::SpinLock lock;
    std::unordered_map<std::string_view, Entry> entries;  ///< Under `lock`. The keys lie in the addresses.
    bool closed = false;                                  ///< Under `lock`.
  };

  Stripe& stripe_of(std::string_view key) noexcept;
  std::vector<AnyRef> all_actors(bool closing);
  /// Takes the active entities that match off the list, and sends each `Passivate`.
  std::vector<AnyRef> begin_passivation(ext::FunctionRef<bool(Address&)> matches);

  const std::shared_ptr<HostState> host_;
  const std::string name_;
  const Options options_;
  const EntityClass type_;
  std::shared_ptr<store::Log> log_;
  std::string caller_name_;
  std::atomic<std::uint64_t> calls_{1};
  const metrics::Counter activations_;
  const metrics::Gauge active_count_;
  Outbox outbox_{*this};

  std::mutex failed_mutex_;
  std::set<std::string> failed_keys_;  ///< Under `failed_mutex_`.
  Event has_failed_keys_;

  std::array<Stripe, 61> stripes_;
  std::mutex active_mutex_;
  std::deque<AnyRef>
      active_;  ///< Under `active_mutex_`. A clock: an entity that has been used gets a second chance.
};

}  // namespace weft::entities::detail
