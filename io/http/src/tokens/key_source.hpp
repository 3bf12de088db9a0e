// The keys that a verifier uses now, and when it fetches them again.
//
// There is no timer: the calls that need keys start the fetches, so an idle verifier does nothing. One fetch
// runs at a time, in a task that belongs to no request, so a caller that leaves cancels it for nobody. Each
// loop keeps a `Lease` of the keys, and takes the lock only when that has ended.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string>

#include <weft/future.hpp>
#include <weft/http/tokens.hpp>

#include "tokens/key_set.hpp"

namespace weft::http::tokens {

/// Any thread.
class KeySource : public std::enable_shared_from_this<KeySource> {
 public:
  struct Lease {
    std::shared_ptr<const KeySet> keys;  ///< The same object for as long as the provider's keys are the same.
    TimePoint until = TimePoint::min();
    std::uint64_t version = 0;
  };

  /// Throws `std::invalid_argument`.
  explicit KeySource(TokenOptions options);

  const TokenOptions& options() const noexcept { return options_; }

  bool holds(const Lease& lease) const noexcept {
    return lease.version == version_.load(std::memory_order_relaxed) && now() < lease.until;
  }

  /// Waits for a fetch if there are no keys, or none that are recent. Throws `KeysUnavailable`.
  Lease lease();

  /// The same for a token that none of the keys has signed: it first waits for a fetch, unless the last one
  /// has only just ended.
  Lease lease_newest();

 private:
  using Lock = std::unique_lock<std::mutex>;

  // Under `mutex_`.
  bool is_fetching() const { return fetch_.valid() && !fetch_.done(); }
  bool has_keys() const noexcept { return keys_ && now() < keys_expire_at_; }
  void start_fetch();
  void await_fetch(Lock& lock);
  Lease make_lease() const;

  void fetch();

  const TokenOptions options_;
  /// How many fetches have ended. It is written under `mutex_`, and only tells a reader to take that.
  std::atomic<std::uint64_t> version_{0};

  std::mutex mutex_;
  std::shared_ptr<const KeySet> keys_;  ///< Under `mutex_`, as are the rest.
  Future<> fetch_;
  std::string failure_ = "the fetch was cancelled";
  TimePoint retry_at_ = TimePoint::min();        ///< No fetch starts before this.
  TimePoint refresh_at_ = TimePoint::min();      ///< From now on, a call starts a fetch.
  TimePoint overdue_at_ = TimePoint::min();      ///< From now on, it also waits for the fetch.
  TimePoint keys_expire_at_ = TimePoint::min();  ///< From now on, the keys are not used.
};

}  // namespace weft::http::tokens
