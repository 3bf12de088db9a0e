// Bearer tokens that are signed JSON Web Tokens (RFC 7519), as identity providers issue them.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include <weft/http/handler.hpp>
#include <weft/io/credentials.hpp>
#include <weft/io/ed25519.hpp>
#include <weft/io/json.hpp>
#include <weft/time.hpp>

namespace weft::http {

namespace tokens {
struct Payload;
class Verifier;
}  // namespace tokens

struct TokenOptions {
  /// The token's `iss`, exactly. Required.
  std::string issuer;
  /// This service's name, which the token's `aud` must have. Required, unless `any_audience` is set.
  std::string audience{};
  /// Further values that are accepted, for a provider that writes them in several ways.
  std::vector<std::string> other_issuers{};
  std::vector<std::string> other_audiences{};
  /// Also accepts tokens that were issued for other services, or for none.
  bool any_audience = false;
  /// How far the provider's clock may differ from this machine's.
  Delay leeway = std::chrono::seconds(30);

  /// Where the keys are. By default the issuer's OpenID Connect discovery document says.
  std::string jwks_url{};
  /// The key set itself, as JSON. Nothing is fetched then.
  std::string jwks{};
  /// Keys of this age are fetched again in the background. At twice the age, a call waits for that.
  Delay refresh_interval = std::chrono::minutes(5);
  /// The least time between two fetches, which unknown keys and failures cause.
  Delay retry_interval = std::chrono::seconds(5);
  /// How long keys stay in use while they cannot be fetched.
  Delay max_key_age = std::chrono::hours(24);
  Delay fetch_timeout = std::chrono::seconds(5);
  /// Which servers to believe. By default, those that the system trusts.
  tls::Trust trust{};
  /// Fetches keys in clear text from hosts other than this one. Whoever can change them can forge tokens.
  bool allow_http = false;

  /// About how much memory each loop spends on remembering valid tokens.
  std::size_t cache_bytes = std::size_t{16} << 20;
};

/// What a valid token says. Copies share it. Any thread; nothing here waits.
class Claims {
 public:
  explicit Claims(std::shared_ptr<const tokens::Payload> payload) noexcept : payload_(std::move(payload)) {}

  // A move copies, so that it leaves nothing empty behind.
  Claims(const Claims&) = default;
  Claims& operator=(const Claims&) = default;

  /// `sub`, or empty. Views last as long as any copy of the claims.
  std::string_view subject() const noexcept;
  std::string_view issuer() const noexcept;
  std::chrono::sys_seconds expires_at() const noexcept;

  /// From `scope` and `scp`, each of which may be an array, or a string with spaces between the names.
  std::span<const std::string_view> scopes() const noexcept;
  bool has_scope(std::string_view scope) const noexcept;

  /// All the claims, as an object.
  const json::Value& json() const noexcept;

 private:
  std::shared_ptr<const tokens::Payload> payload_;
};

/// The token is refused. The text names the cause, and quotes nothing of the token.
class InvalidToken : public std::runtime_error {
 public:
  enum class Cause : std::uint8_t {
    malformed,    ///< It is no signed JWT, or a claim is missing or has the wrong type.
    unknown_key,  ///< The provider has no key with its id and algorithm.
    signature,
    issuer,
    audience,
    expired,
    not_yet_valid,
  };

  InvalidToken(Cause cause, const char* text) : std::runtime_error(text), cause_(cause) {}

  Cause cause() const noexcept { return cause_; }

 private:
  Cause cause_;
};

/// No token can be checked, because the provider's keys could not be fetched. The text says why.
struct KeysUnavailable : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// Checks the tokens of one provider. Copies share its keys and its cache. Any thread.
class TokenVerifier {
 public:
  /// Fetches nothing, and never waits. Throws `std::invalid_argument`.
  explicit TokenVerifier(TokenOptions options);

  TokenVerifier(const TokenVerifier&) = default;
  TokenVerifier& operator=(const TokenVerifier&) = default;

  /// Checks the signature, the issuer, the audience and the times. It waits if it needs keys from the
  /// provider; cancelling it leaves that fetch running for others. Throws `InvalidToken` or
  /// `KeysUnavailable`.
  Claims verify(std::string_view token) const;

 private:
  std::shared_ptr<tokens::Verifier> verifier_;
};

/// Lets a request pass only with a valid token in `Authorization: Bearer`, and sets `current_claims`. It
/// refuses as RFC 6750 says, or with 503 if there are no keys. The router's error mappers get each refusal as
/// an `Error`. Throws `std::invalid_argument` unless `realm` is printable ASCII without `"` and `\`.
Filter bearer_auth(const TokenVerifier& verifier, std::string_view realm = "api");

/// For use after `bearer_auth`: answers 403 unless the token has this scope. Throws `std::invalid_argument`
/// if that is not the name of one scope.
Filter require_scope(std::string scope);

/// The claims of the running request's token. They follow the context, and last as `ContextKey::get` does.
/// Throws `std::logic_error` outside the context of `bearer_auth`. Any thread; never waits.
const Claims& current_claims();

/// Signs tokens with Ed25519, for tests, demonstrations and calls between a program's own services. Any
/// thread; nothing here waits.
class TokenIssuer {
 public:
  TokenIssuer(std::string issuer, std::string audience, const SigningKey& key = SigningKey(Secret::random()));

  /// A token with these claims. It gets `iss`, `aud`, `iat` and `exp`, unless they are among them.
  std::string issue(json::Object claims, Delay lifetime = std::chrono::hours(1)) const;

  /// The public key, as a key set in JSON.
  std::string jwks() const;

  /// A verifier that accepts these tokens, and fetches nothing.
  TokenVerifier verifier() const;

 private:
  std::string issuer_;
  std::string audience_;
  SigningKey key_;
  std::string key_id_;
};

}  // namespace weft::http
