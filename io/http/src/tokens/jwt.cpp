#include "tokens/jwt.hpp"

#include <algorithm>

#include <weft/ext/simulation.hpp>
#include <weft/io/encoding.hpp>
#include <weft/waiter.hpp>

#include "message/field_value.hpp"
#include "tokens/members.hpp"

namespace weft::http {
namespace tokens {
namespace {

using Cause = InvalidToken::Cause;

constexpr std::size_t max_token_size = std::size_t{64} << 10;

[[noreturn]] void malformed(const char* text) { throw InvalidToken(Cause::malformed, text); }

/// Calls `read`. The decoders' own errors are replaced with `text`, because they may quote the token.
template <class F>
void decode(const char* text, F read) {
  try {
    read();
  } catch (const CorruptData&) {
    malformed(text);
  } catch (const json::Error&) {
    malformed(text);
  }
}

/// A provider signs logout notices and other events with the same keys, and gives them types such as
/// "logout+jwt".
bool is_for_access(std::string_view type) noexcept {
  return !ends_ignoring_case(type, "+jwt") || among(type, {"at+jwt", "application/at+jwt"});
}

bool is_among(std::string_view value, const std::string& first, const std::vector<std::string>& others) {
  return value == first || std::ranges::count(others, value) > 0;
}

}  // namespace

SignedToken::SignedToken(std::string_view text) {
  if (text.size() > max_token_size) malformed("the token is too long");
  std::string_view rest = text;
  const std::string_view header = cut(rest, '.');
  payload_ = cut(rest, '.');
  if (rest.empty() || rest.find('.') != std::string_view::npos) malformed("the token is not a signed JWT");
  signed_part_ = text.substr(0, text.size() - rest.size() - 1);

  decode("the token's header is malformed", [&] {
    header_ = json::parse(from_base64(header));
    algorithm_ = text_member(header_, "alg");
    key_id_ = text_member(header_, "kid");
    if (!is_supported(algorithm_)) malformed("the token's algorithm is not accepted");
    if (header_.contains("crit")) malformed("the token needs an extension that is not supported");
    if (!is_for_access(text_member(header_, "typ"))) malformed("the token is not an access token");
  });

  // The signature covers all the other text. Only this part could be spelled in several ways.
  constexpr const char* bad_signature = "the token's signature is malformed";
  decode(bad_signature, [&] { signature_ = from_base64(rest); });
  if (to_base64url(signature_) != rest.substr(0, rest.find_last_not_of('=') + 1)) malformed(bad_signature);
}

std::optional<InvalidToken> SignedToken::refusal_by(const KeySet& keys) const {
  bool found = false;
  for (const PublicKey& key : keys.keys()) {
    if (!key.fits(key_id_, algorithm_)) continue;
    // A check takes as long as a whole slice, so other work goes between two.
    if (std::exchange(found, true)) ext::force_yield();
    if (key.verify(signed_part_, signature_)) return std::nullopt;
  }
  return found ? InvalidToken(Cause::signature, "the token's signature is wrong")
               : InvalidToken(Cause::unknown_key, "the token's key is unknown, or is for another algorithm");
}

Payload::Payload(std::string_view base64, const TokenOptions& options) {
  decode("the token's claims are malformed", [&] {
    claims = json::parse(from_base64(base64));
    issuer = text_member(claims, "iss");
    if (!is_among(issuer, options.issuer, options.other_issuers))
      throw InvalidToken(Cause::issuer, "the token is from another issuer");
    const auto is_ours = [&](std::string_view name) {
      return is_among(name, options.audience, options.other_audiences);
    };
    if (!options.any_audience && std::ranges::none_of(texts_member(claims, "aud"), is_ours))
      throw InvalidToken(Cause::audience, "the token is for another audience");

    const std::optional<json::Value> expiry = claims.find("exp");
    if (!expiry) malformed("the token has no expiry");
    expires_at = Seconds(expiry->as<double>());
    if (const auto start = claims.find("nbf"); start && !start->is_null())
      not_before = Seconds(start->as<double>());

    subject = text_member(claims, "sub");
    for (const char* name : {"scope", "scp"}) {
      for (std::string_view list : texts_member(claims, name)) {
        while (!list.empty()) scopes.push_back(cut(list, ' '));
      }
    }
    std::erase(scopes, "");
  });
}

void Payload::check_times(Delay leeway) const {
  const Seconds time = ext::wall_clock().time_since_epoch();
  if (time - leeway.length() >= expires_at) throw InvalidToken(Cause::expired, "the token has expired");
  if (time + leeway.length() < not_before)
    throw InvalidToken(Cause::not_yet_valid, "the token is not valid yet");
}

}  // namespace tokens

std::string_view Claims::subject() const noexcept { return payload_->subject; }
std::string_view Claims::issuer() const noexcept { return payload_->issuer; }
std::span<const std::string_view> Claims::scopes() const noexcept { return payload_->scopes; }
const json::Value& Claims::json() const noexcept { return payload_->claims; }

bool Claims::has_scope(std::string_view scope) const noexcept {
  return std::ranges::count(scopes(), scope) > 0;
}

std::chrono::sys_seconds Claims::expires_at() const noexcept {
  // Later times would overflow when they are compared with the system clock.
  constexpr tokens::Payload::Seconds latest =
      std::chrono::floor<std::chrono::days>(std::chrono::system_clock::duration::max());
  return std::chrono::sys_seconds(
      std::chrono::floor<std::chrono::seconds>(std::min(payload_->expires_at, latest)));
}

}  // namespace weft::http
