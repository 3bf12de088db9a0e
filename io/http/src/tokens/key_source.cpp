#include "tokens/key_source.hpp"

#include <algorithm>

#include <weft/cancel.hpp>
#include <weft/http/client.hpp>
#include <weft/log.hpp>
#include <weft/metrics.hpp>
#include <weft/runtime.hpp>

#include "client/proxies.hpp"
#include "tokens/members.hpp"

namespace weft::http::tokens {
namespace {

constexpr std::size_t max_document_size = std::size_t{1} << 20;
constexpr int max_redirects = 5;

bool is_loopback(const Url& url) {
  const std::string host = client::HostAndPort::of(url).host;
  const std::string address = client::address_bytes(host);
  return host == "localhost" || (address.size() == 4 && address[0] == 127) ||
         address == client::address_bytes("::1");
}

void require_safe(const Url& url, const TokenOptions& options) {
  if (url.secure() || options.allow_http || is_loopback(url)) return;
  throw std::invalid_argument("keys from " + url.text() +
                              " could be forged on the way: use https, or set allow_http");
}

Url discovery_url(std::string_view issuer) {
  if (issuer.ends_with('/')) issuer.remove_suffix(1);
  try {
    return std::string(issuer) + "/.well-known/openid-configuration";
  } catch (const std::invalid_argument&) {
    throw std::invalid_argument("the issuer is no URL, so jwks_url or jwks must say what its keys are");
  }
}

/// It follows redirects itself, so that none leads through clear text.
Bytes download(const Client& client, Url url, const TokenOptions& options) {
  for (int redirects = 0;; ++redirects) {
    require_safe(url, options);
    const ClientResponse response = client.get(url);
    const auto location = response.header("Location");
    if (response.status() / 100 != 3 || !location || redirects == max_redirects) {
      response.expect_ok();
      return response.body();
    }
    url = url.resolve(*location);
  }
}

Url discover_keys(const Client& client, const TokenOptions& options) {
  const json::Value document = json::parse(download(client, discovery_url(options.issuer), options));
  const std::string issuer(text_member(document, "issuer"));
  if (issuer != options.issuer)
    throw std::runtime_error("the provider calls itself \"" + issuer + "\", not \"" + options.issuer + '"');
  return document["jwks_uri"].as<std::string_view>();
}

KeySet download_keys(const TokenOptions& options) {
  // Fetches are minutes apart, so no connection is kept between them.
  const Client client({.headers = {{"Accept", "application/jwk-set+json, application/json"}},
                       .max_redirects = 0,
                       .max_body_size = max_document_size,
                       .max_decompressed_size = max_document_size,
                       .trust = options.trust});
  return with_timeout(options.fetch_timeout, [&] {
    const Url url = options.jwks_url.empty() ? discover_keys(client, options) : Url(options.jwks_url);
    return KeySet(download(client, url, options));
  });
}

void count_fetch(const char* result) {
  metrics::Counter("weft_http_token_key_fetches_total", "Fetches of a token provider's keys.",
                   {{"result", result}})
      .add();
}

}  // namespace

KeySource::KeySource(TokenOptions options) : options_(std::move(options)) {
  if (options_.jwks.empty()) {
    require_safe(options_.jwks_url.empty() ? discovery_url(options_.issuer) : Url(options_.jwks_url),
                 options_);
    if (options_.retry_interval.length().count() == 0 ||
        options_.max_key_age.length() <
            std::max(options_.refresh_interval.length(), options_.retry_interval.length()))
      throw std::invalid_argument("retry_interval is zero, or max_key_age is less than an interval");
    return;
  }
  if (!options_.jwks_url.empty()) throw std::invalid_argument("jwks and jwks_url are both set");
  try {
    keys_ = std::make_shared<KeySet>(options_.jwks);
  } catch (const CorruptData& error) {
    throw std::invalid_argument(std::string("jwks: ") + error.what());
  }
  if (keys_->keys().empty()) throw std::invalid_argument("jwks has no key that can verify a token");
  retry_at_ = refresh_at_ = overdue_at_ = keys_expire_at_ = never;
}

KeySource::Lease KeySource::lease() {
  Lock lock(mutex_);
  if (now() >= refresh_at_) start_fetch();
  if (!has_keys() || now() >= overdue_at_) await_fetch(lock);
  return make_lease();
}

KeySource::Lease KeySource::lease_newest() {
  Lock lock(mutex_);
  start_fetch();
  await_fetch(lock);
  return make_lease();
}

// A fetch that ends with its runtime drops its promise and changes nothing, so the next call starts another.
void KeySource::start_fetch() {
  if (is_fetching() || now() < retry_at_) return;
  Promise<> promise;
  Future<> done = promise.future();
  auto work = [self = shared_from_this(), ended = std::move(promise)] {
    self->fetch();
    ended.set_value();
  };
  // The fetch serves all callers, so it takes nothing of this one's context.
  const Context none;
  const ContextGuard guard(none);
  if (ext::current_loop() != nullptr) {
    spawn_on(this_loop::index(), {.name = "token keys", .priority = Priority::normal}, std::move(work))
        .detach();
  } else {
    const Promise<> at_once;  // Its callback runs on the callback loop.
    at_once.set_value();
    at_once.future().on_done(std::move(work));
  }
  fetch_ = std::move(done);
}

void KeySource::await_fetch(Lock& lock) {
  if (!is_fetching()) return;
  const Future<> fetch = fetch_;
  lock.unlock();
  fetch.wait();
  lock.lock();
}

KeySource::Lease KeySource::make_lease() const {
  if (!has_keys())
    throw KeysUnavailable("the keys of " + options_.issuer + " are not available: " + failure_);
  // A fetch that is cancelled does not end the lease by a new version.
  const TimePoint next = is_fetching() ? options_.retry_interval.from_now() : refresh_at_;
  return {keys_, std::min({next, overdue_at_, keys_expire_at_}), version_.load(std::memory_order_relaxed)};
}

void KeySource::fetch() {
  std::shared_ptr<const KeySet> keys;
  std::string failure;
  try {
    keys = std::make_shared<KeySet>(download_keys(options_));
  } catch (const std::exception& error) {
    failure = error.what();
  }
  count_fetch(keys ? "ok" : "failed");
  if (!keys) {
    log(LogLevel::warning, "cannot fetch the keys for tokens",
        {{"issuer", options_.issuer}, {"error", failure}});
  } else if (keys->keys().empty()) {
    log(LogLevel::warning, "the provider has no key that can verify a token", {{"issuer", options_.issuer}});
  }

  const Lock lock(mutex_);
  retry_at_ = options_.retry_interval.from_now();
  refresh_at_ = keys ? std::max(retry_at_, options_.refresh_interval.from_now()) : retry_at_;
  // Also after a failure, so that steady traffic never waits for a provider that is down.
  overdue_at_ = options_.refresh_interval.after(std::max(retry_at_, options_.refresh_interval.from_now()));
  if (keys) {
    if (!keys_ || *keys_ != *keys) keys_ = std::move(keys);
    keys_expire_at_ = options_.max_key_age.from_now();
  } else {
    failure_ = std::move(failure);
  }
  version_.fetch_add(1, std::memory_order_relaxed);
}

}  // namespace weft::http::tokens
