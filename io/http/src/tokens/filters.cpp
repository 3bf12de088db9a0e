// The filters for bearer tokens, and their answers (RFC 6750).
#include <algorithm>
#include <optional>

#include <weft/context.hpp>
#include <weft/http/tokens.hpp>

#include "message/field_value.hpp"
#include "routing/endpoint.hpp"

namespace weft::http {
namespace {

const ContextKey<Claims> claims_key;

/// Whether `text` can stand between the quotes of a challenge as it is.
bool is_quotable(std::string_view text) noexcept {
  return std::ranges::all_of(text, [](char c) { return c >= ' ' && c <= '~' && c != '"' && c != '\\'; });
}

std::string parameter(const char* name, std::string_view value) {
  return std::string(name).append("=\"").append(value).append("\"");
}

/// The answer of the router's error mappers, with a challenge that has these parameters.
Response refuse(Request& request, const Next& next, int status, const char* text,
                const std::string& parameters) {
  return RouteEndpoint::of(next)
      .refuse(status, text, request)
      .set_header("WWW-Authenticate", "Bearer " + parameters);
}

class BearerAuth {
 public:
  BearerAuth(const TokenVerifier& verifier, std::string_view realm)
      : verifier_(verifier), realm_(parameter("realm", realm)) {}

  Response operator()(Request& request, const Next& next) const {
    std::optional<std::string_view> credentials;
    for (const Header header : request.headers()) {
      if (!equal_ignoring_case(header.name, "Authorization")) continue;
      if (credentials)
        return fail(request, next, 400, "invalid_request", "the Authorization header is repeated");
      credentials = header.value;
    }
    std::string_view token = credentials.value_or("");
    if (!equal_ignoring_case(cut(token, ' '), "Bearer"))
      return refuse(request, next, 401, "a bearer token is needed", realm_);

    // `next` throws neither of these.
    try {
      return claims_key.with(verifier_.verify(token), next);
    } catch (const InvalidToken& refusal) {
      return fail(request, next, 401, "invalid_token", refusal.what());
    } catch (const KeysUnavailable&) {
      return RouteEndpoint::of(next).refuse(503, "tokens cannot be checked at present", request);
    }
  }

 private:
  Response fail(Request& request, const Next& next, int status, const char* code, const char* text) const {
    return refuse(request, next, status, text,
                  realm_ + ", " + parameter("error", code) + ", " + parameter("error_description", text));
  }

  TokenVerifier verifier_;
  std::string realm_;
};

}  // namespace

Filter bearer_auth(const TokenVerifier& verifier, std::string_view realm) {
  if (!is_quotable(realm))
    throw std::invalid_argument("a realm must be printable ASCII, with no quote or backslash");
  return BearerAuth(verifier, realm);
}

Filter require_scope(std::string scope) {
  if (scope.empty() || !is_quotable(scope) || scope.find(' ') != std::string::npos)
    throw std::invalid_argument("require_scope takes the name of one scope, not \"" + scope + '"');
  return [scope = std::move(scope)](Request& request, const Next& next) {
    if (current_claims().has_scope(scope)) return next();
    return refuse(request, next, 403, ("the token lacks the scope " + scope).c_str(),
                  parameter("error", "insufficient_scope") + ", " + parameter("scope", scope));
  };
}

const Claims& current_claims() {
  const Claims* const claims = claims_key.get();
  if (claims == nullptr)
    throw std::logic_error("there are no claims: no bearer_auth filter has run before this");
  return *claims;
}

}  // namespace weft::http
