// A token bucket for each key, kept as one number: the time at which the bucket will be full again. This is
// known as the generic cell rate algorithm.
//
// The table has a fixed size. A key's salted hash picks a set of eight entries, and a new key replaces the
// entry that is closest to full. So a flood of new keys replaces its own entries, and not that of a key at
// its limit.
#include <algorithm>
#include <array>
#include <cstring>
#include <memory>

#include <weft/ext/simulation.hpp>
#include <weft/ext/spin_lock.hpp>
#include <weft/http/filters.hpp>
#include <weft/io/detail/sha1.hpp>

#include "message/ip.hpp"

namespace weft::http {
namespace {

using std::chrono::nanoseconds;

/// One subscriber has a whole /64 of IPv6 addresses.
std::string client_network(const Request& request) {
  IpBytes ip = ip_of(request.client_address());
  if (network_of(ip, ipv4_prefix) != ipv4_network) ip = network_of(ip, 64);
  return {ip.begin(), ip.end()};
}

class RateLimiter {
 public:
  explicit RateLimiter(const RateLimitOptions& options) : sets_(options.max_keys / set_size + 1) {
    constexpr nanoseconds longest = std::chrono::years(100);
    const std::size_t burst = options.burst.value_or(options.requests);
    if (options.requests > 0 && options.requests <= INT64_MAX)
      interval_ = options.period.length() / static_cast<std::int64_t>(options.requests);
    if (interval_.count() <= 0 || burst == 0 || options.max_keys == 0 ||
        burst > static_cast<std::size_t>(longest / interval_)) {
      throw std::invalid_argument("rate_limit: requests, period, burst or max_keys is zero or out of range");
    }
    tolerance_ = interval_ * static_cast<std::int64_t>(burst - 1);
    salt_ = std::to_string(ext::random_seed()) + std::to_string(ext::random_seed());
  }

  /// Counts a request and returns zero, or returns how long the key must wait. Any thread.
  nanoseconds admit(const std::string& key) {
    std::array<std::uint64_t, 2> hash{};
    std::memcpy(hash.data(), crypto::sha1(salt_ + key).view().data(), sizeof hash);
    EntrySet& set = sets_[hash[0] % sets_.size()];
    const TimePoint time = now();
    const ext::SpinGuard guard(set.lock);
    auto* entry = std::ranges::find(set.entries, hash[1], &KeyEntry::hash);
    if (entry == set.entries.end()) {
      entry = std::ranges::min_element(set.entries, {}, &KeyEntry::full_at);
      *entry = {hash[1], time};
    }
    if (entry->full_at - time > tolerance_) return entry->full_at - time - tolerance_;
    entry->full_at = std::max(entry->full_at, time) + interval_;
    return {};
  }

 private:
  static constexpr std::size_t set_size = 8;

  struct KeyEntry {
    std::uint64_t hash = 0;
    TimePoint full_at;
  };
  struct EntrySet {
    ext::SpinLock lock;
    std::array<KeyEntry, set_size> entries;
  };

  std::vector<EntrySet> sets_;
  nanoseconds interval_{};   ///< The time in which one token comes back.
  nanoseconds tolerance_{};  ///< How far from full a bucket can be and still have a token.
  std::string salt_;         ///< So that no client can aim at another's set.
};

}  // namespace

Filter rate_limit(RateLimitOptions options) {
  auto limiter = std::make_shared<RateLimiter>(options);
  if (!options.key) options.key = client_network;
  return [limiter = std::move(limiter), key = std::move(options.key)](Request& request, Next next) {
    const nanoseconds wait = limiter->admit(key(request));
    if (wait.count() == 0) return next();
    return Response(429, "too many requests\n")
        .add_header("Retry-After", std::to_string(std::chrono::ceil<std::chrono::seconds>(wait).count()));
  };
}

}  // namespace weft::http
