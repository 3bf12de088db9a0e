#include <weft/ext/simulation.hpp>
#include <weft/http/tokens.hpp>
#include <weft/io/digest.hpp>

namespace weft::http {

TokenIssuer::TokenIssuer(std::string issuer, std::string audience, const SigningKey& key)
    : issuer_(std::move(issuer)),
      audience_(std::move(audience)),
      key_(key),
      key_id_(to_base64url(sha256(key.verifying_key().bytes()).view().substr(0, 12))) {}

std::string TokenIssuer::issue(json::Object claims, Delay lifetime) const {
  using std::chrono::seconds;
  const seconds time = std::chrono::floor<seconds>(ext::wall_clock().time_since_epoch());
  const seconds expiry = time + std::chrono::floor<seconds>(lifetime.length());
  for (const auto& [name, value] :
       json::Object{{"iss", issuer_}, {"aud", audience_}, {"iat", time.count()}, {"exp", expiry.count()}}) {
    if (claims.find(name) == nullptr) claims[name] = value;
  }
  const json::Object header{{"alg", "EdDSA"}, {"typ", "at+jwt"}, {"kid", key_id_}};
  const std::string signed_part = to_base64url(json::write(header)) + '.' + to_base64url(json::write(claims));
  return signed_part + '.' + to_base64url(key_.sign(signed_part));
}

std::string TokenIssuer::jwks() const {
  const json::Object key{{"kty", "OKP"},   {"crv", "Ed25519"},
                         {"alg", "EdDSA"}, {"use", "sig"},
                         {"kid", key_id_}, {"x", to_base64url(key_.verifying_key().bytes())}};
  return std::string(json::write(json::Object{{"keys", json::Array{key}}}));
}

TokenVerifier TokenIssuer::verifier() const {
  return TokenVerifier({.issuer = issuer_, .audience = audience_, .jwks = jwks()});
}

}  // namespace weft::http
