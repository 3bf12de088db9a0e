// Routes behind bearer tokens. With no arguments it signs its own tokens. To check one of a real provider:
//
//     example-tokens ISSUER AUDIENCE < token
#include <cstdio>
#include <iostream>
#include <string>

#include <weft/http/test_client.hpp>
#include <weft/http/tokens.hpp>
#include <weft/runtime.hpp>

namespace http = weft::http;

namespace {

http::Router api(const http::TokenVerifier& verifier) {
  http::Router routes;
  routes.use(http::bearer_auth(verifier));
  routes.get("/me", [](http::Request&) { return http::current_claims().subject(); });
  routes.group("/admin", [](http::Router& admin) {
    admin.use(http::require_scope("admin"));
    admin.get("/claims", [](http::Request&) { return http::current_claims().json(); });
  });
  return routes;
}

bool check(const std::string& issuer, const std::string& audience, const std::string& token) {
  const http::TokenVerifier verifier({.issuer = issuer, .audience = audience});
  try {
    const http::Claims claims = verifier.verify(token);
    std::cout << claims.subject() << '\n';
    return true;
  } catch (const http::InvalidToken& refusal) {
    std::cout << refusal.what() << '\n';  // such as "the token has expired"
  }
  return false;
}

bool demonstrate() {
  const http::TokenIssuer issuer("demo", "notes");
  const std::string token = issuer.issue({{"sub", "ada"}, {"scope", "read write"}});
  const http::TestClient client(api(issuer.verifier()));
  const http::Response response = client.get("/me", {{"Authorization", "Bearer " + token}});

  const int without_scope = client.get("/admin/claims", {{"Authorization", "Bearer " + token}}).status();
  const int without_token = client.get("/me").status();
  std::cout << response.body().view() << ' ' << without_scope << ' ' << without_token << '\n';
  return response.body() == "ada" && without_scope == 403 && without_token == 401;
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc == 1) return weft::run(demonstrate) ? 0 : 1;
  if (argc != 3) return std::fputs("usage: example-tokens [ISSUER AUDIENCE < token]\n", stderr), 2;
  std::string token;
  std::cin >> token;
  return weft::run([&] { return check(argv[1], argv[2], token); }) ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
