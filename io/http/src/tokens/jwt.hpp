// Taking a token apart, and checking its signature and its claims. Any thread.
#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <weft/http/tokens.hpp>

#include "tokens/key_set.hpp"

namespace weft::http::tokens {

/// A token's header and signature (RFC 7515). It refers to the token's text.
class SignedToken {
 public:
  /// Throws `InvalidToken`.
  explicit SignedToken(std::string_view text);

  /// Nothing if one of the keys has signed it. Counts as a wait.
  std::optional<InvalidToken> refusal_by(const KeySet& keys) const;

  /// Still in base64.
  std::string_view payload() const noexcept { return payload_; }

 private:
  std::string_view signed_part_;
  std::string_view payload_;
  json::Value header_;
  std::string_view algorithm_;  ///< In `header_`, as is `key_id_`.
  std::string_view key_id_;
  std::string signature_;
};

/// The claims of a token whose signature is right.
struct Payload {
  using Seconds = std::chrono::duration<double>;

  /// Throws `InvalidToken`, also for the wrong issuer or audience.
  Payload(std::string_view base64, const TokenOptions& options);

  /// Throws `InvalidToken` unless the token is valid now.
  void check_times(Delay leeway) const;

  json::Value claims;
  std::string_view issuer;  ///< In `claims`, as are the next two.
  std::string_view subject;
  std::vector<std::string_view> scopes;
  Seconds not_before{};  ///< Both since 1970.
  Seconds expires_at{};
};

}  // namespace weft::http::tokens
