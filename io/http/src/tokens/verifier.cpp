// Each loop remembers the tokens that it has verified, so a repeated token costs a look-up, two readings of
// the clock, and no write to memory that loops share. The times are checked on every call. A loop forgets all
// its tokens when the provider's keys change.
#include <algorithm>
#include <array>
#include <mutex>

#include <weft/http/tokens.hpp>
#include <weft/loop_local.hpp>
#include <weft/metrics.hpp>
#include <weft/waiter.hpp>

#include "tokens/jwt.hpp"
#include "tokens/key_source.hpp"
#include "tokens/token_cache.hpp"

namespace weft::http {
namespace tokens {
namespace {

metrics::Counter counter(const char* result) {
  return {"weft_http_tokens_total", "Tokens that were checked.", {{"result", result}}};
}

struct Counters {
  static const Counters& all() {
    static const Counters counters;
    return counters;
  }

  metrics::Counter verified = counter("verified");
  metrics::Counter cached = counter("cached");
  metrics::Counter no_keys = counter("no_keys");
  /// In the order of `InvalidToken::Cause`.
  std::array<metrics::Counter, 7> refused{
      counter("malformed"), counter("unknown_key"), counter("signature"),    counter("issuer"),
      counter("audience"),  counter("expired"),     counter("not_yet_valid")};
};

TokenOptions checked(TokenOptions options) {
  if (options.issuer.empty()) throw std::invalid_argument("a TokenVerifier needs an issuer");
  if (options.audience.empty() && !options.any_audience)
    throw std::invalid_argument("a TokenVerifier needs an audience, or any_audience");
  if (std::ranges::count(options.other_issuers, "") + std::ranges::count(options.other_audiences, "") > 0)
    throw std::invalid_argument("one of other_issuers or other_audiences is empty");
  return options;
}

/// A token from a file or a terminal ends with a line break.
std::string_view without_white_space(std::string_view text) noexcept {
  while (!text.empty() && text.front() >= '\t' && text.front() <= ' ') text.remove_prefix(1);
  while (!text.empty() && text.back() >= '\t' && text.back() <= ' ') text.remove_suffix(1);
  return text;
}

}  // namespace

class Verifier {
 public:
  explicit Verifier(TokenOptions options)
      : source_(std::make_shared<KeySource>(checked(std::move(options)))),
        of_loops_([size = source_->options().cache_bytes] { return Memory{{}, TokenCache(size)}; }),
        of_other_threads_{{}, TokenCache(source_->options().cache_bytes)} {}

  std::shared_ptr<const Payload> verify(std::string_view text) {
    checkpoint();
    try {
      std::shared_ptr<const Payload> payload = recall(text);
      const bool is_cached = payload != nullptr;
      if (!is_cached) payload = verify_anew(text);
      payload->check_times(source_->options().leeway);
      (is_cached ? counters_.cached : counters_.verified).add();
      return payload;
    } catch (const InvalidToken& refusal) {
      counters_.refused.at(static_cast<std::size_t>(refusal.cause())).add();
      throw;
    } catch (const KeysUnavailable&) {
      counters_.no_keys.add();
      throw;
    }
  }

 private:
  struct Memory {
    KeySource::Lease lease;
    TokenCache tokens;  ///< All verified with the keys of `lease`.
  };

  /// Calls `use` with the caller's memory. It must not wait.
  template <class F>
  auto with_memory(F use) {
    if (ext::current_loop() != nullptr) return use(*of_loops_);
    const std::lock_guard lock(mutex_);
    return use(of_other_threads_);
  }

  /// Makes `lease` the caller's, unless another call has brought a newer one meanwhile.
  std::shared_ptr<const KeySet> adopt(const KeySource::Lease& lease) {
    return with_memory([&](Memory& memory) {
      if (lease.version < memory.lease.version) return memory.lease.keys;
      if (lease.keys != memory.lease.keys) memory.tokens.clear();
      memory.lease = lease;
      return lease.keys;
    });
  }

  std::shared_ptr<const Payload> recall(std::string_view text) {
    bool is_current = false;
    auto payload = with_memory([&](Memory& memory) {
      auto found = memory.tokens.find(text);
      is_current = !found || source_->holds(memory.lease);
      return found;
    });
    if (is_current) return payload;
    adopt(source_->lease());
    return with_memory([&](Memory& memory) { return memory.tokens.find(text); });
  }

  std::shared_ptr<const Payload> verify_anew(std::string_view text) {
    const SignedToken token(text);
    auto keys = with_memory(
        [&](Memory& memory) { return source_->holds(memory.lease) ? memory.lease.keys : nullptr; });
    if (!keys) keys = adopt(source_->lease());
    if (std::optional<InvalidToken> refusal = token.refusal_by(*keys)) {
      // The provider may have a new key, perhaps under an old id or under none.
      const auto tried = std::exchange(keys, adopt(source_->lease_newest()));
      if (keys != tried) refusal = token.refusal_by(*keys);
      if (refusal) throw *refusal;
    }
    auto payload = std::make_shared<const Payload>(token.payload(), source_->options());
    with_memory([&](Memory& memory) {
      if (memory.lease.keys == keys) memory.tokens.add(text, payload);
    });
    return payload;
  }

  const std::shared_ptr<KeySource> source_;
  const Counters& counters_ = Counters::all();
  LoopLocal<Memory> of_loops_;
  std::mutex mutex_;
  Memory of_other_threads_;  ///< Under `mutex_`.
};

}  // namespace tokens

TokenVerifier::TokenVerifier(TokenOptions options)
    : verifier_(std::make_shared<tokens::Verifier>(std::move(options))) {}

Claims TokenVerifier::verify(std::string_view token) const {
  return Claims(verifier_->verify(tokens::without_white_space(token)));
}

}  // namespace weft::http
