#include <array>
#include <mutex>
#include <string>
#include <vector>

#include <weft/ext/simulation.hpp>
#include <weft/http/filters.hpp>
#include <weft/http/test_client.hpp>
#include <weft/http/tokens.hpp>
#include <weft/io/encoding.hpp>
#include <weft/io/process.hpp>
#include <weft/log.hpp>
#include <weft/metrics.hpp>
#include <weft/runtime.hpp>

#include "support/certificates.hpp"
#include "support/tasks.hpp"

namespace weft::test {
namespace {

using http::Request;
using http::TokenIssuer;
using http::TokenVerifier;

/// The subject and the scopes, or the cause of the refusal.
std::string outcome(const TokenVerifier& verifier, std::string_view token) {
  constexpr std::array causes{"malformed", "unknown_key", "signature",    "issuer",
                              "audience",  "expired",     "not_yet_valid"};
  try {
    const http::Claims claims = verifier.verify(token);
    EXPECT_GT(claims.expires_at(), ext::wall_clock() - 1min);
    std::string text(claims.subject());
    for (const std::string_view scope : claims.scopes()) text.append(" ").append(scope);
    return text;
  } catch (const http::InvalidToken& refusal) {
    return causes.at(static_cast<std::size_t>(refusal.cause()));
  } catch (const http::KeysUnavailable&) {
    return "no keys";
  }
}

std::uint64_t counted(const char* result) {
  return metrics::Counter("weft_http_tokens_total", "", {{"result", result}}).value();
}

/// Keeps what is logged while it lives.
class Log {
 public:
  Log() { text().clear(); }
  Log(const Log&) = delete;
  ~Log() { set_log_handler(before_); }

  static bool has(const std::string& part) {
    const std::lock_guard lock(mutex);
    return contains(text(), part);
  }

 private:
  static std::string& text() {
    static std::string all;
    return all;
  }
  static inline std::mutex mutex;
  LogHandler before_ = set_log_handler([](const LogRecord& record) {
    const std::lock_guard lock(mutex);
    text() += to_logfmt(record);
  });
};

void eventually(ext::FunctionRef<bool()> holds) {
  with_timeout(2min, [&] {
    while (!holds()) sleep_for(1ms);
  });
}

std::string jwks(std::initializer_list<TokenIssuer> issuers) {
  json::Array keys;
  for (const TokenIssuer& issuer : issuers) keys.push_back(json::parse(issuer.jwks())["keys"][0]);
  return std::string(json::write(json::Object{{"keys", keys}}));
}

/// An identity provider on loopback.
struct Provider {
  struct Answer {
    std::string body;
    int status = 200;
    Delay delay = 0s;
  };

  explicit Provider(const http::ServerOptions& server_options = {}) {
    http::Router routes;
    routes.get("/.well-known/openid-configuration", [this](Request&) {
      const std::lock_guard lock(mutex);
      return json::Object{{"issuer", url}, {"jwks_uri", url + "moved"}};
    });
    routes.get("/moved", [this](Request&) { return http::Response::redirect(location); });
    routes.get("/keys", [this](Request&) {
      std::unique_lock lock(mutex);
      const Answer given = next;
      lock.unlock();
      ++fetches;
      sleep_for(given.delay);
      return http::Response(given.status, given.body);
    });
    server = http::listen(server_options, routes);
    const std::lock_guard lock(mutex);
    url = (server_options.tls ? "https://127.0.0.1:" : "http://127.0.0.1:") + std::to_string(server.port()) +
          '/';
  }

  TokenIssuer new_key() const { return {url, "notes"}; }
  http::TokenOptions options(Delay refresh, Delay retry) const {
    return {.issuer = url,
            .audience = "notes",
            .refresh_interval = refresh,
            .retry_interval = retry,
            .fetch_timeout = 1min};
  }
  void answer(Answer given) {
    const std::lock_guard lock(mutex);
    next = std::move(given);
  }

  std::mutex mutex;
  Answer next;
  std::string url;
  std::string location = "/keys";
  std::atomic<int> fetches = 0;
  http::Server server;
};

std::string token_of(const TokenIssuer& issuer, const char* subject = "ada") {
  return issuer.issue({{"sub", subject}}, 1000h);
}

TEST(Tokens, ThoseThatNodeSignsGetTheRightOutcomeEachTime) {
  std::int64_t start = 0;
  in_order([&] { start = std::chrono::system_clock::to_time_t(ext::wall_clock()); });
  const json::Value made = run({.loops = 1}, [&] {
    return json::parse(run_process({"node", TOKEN_CASES, std::to_string(start)}).output);
  });
  ASSERT_GT(made["cases"].size(), 90);
  in_order([&] {
    const TokenVerifier verifier({.issuer = "https://id.example/",
                                  .audience = "notes",
                                  .other_issuers = {"id.example"},
                                  .other_audiences = {"api://notes"},
                                  .jwks = std::string(json::write(made["jwks"]))});
    for (int round = 0; round < 2; ++round) {
      for (const auto& [name, example] : made["cases"].members())
        EXPECT_EQ(outcome(verifier, example[0].as<std::string>()), example[1].as<std::string>()) << name;
    }
  });
}

TEST(Tokens, OptionsThatCannotWorkOrAreUnsafeAreRefused) {
  const auto refusal = [](const http::TokenOptions& options) {
    return thrown_by([&] { TokenVerifier{options}; });
  };
  EXPECT_PRED2(contains, refusal({.issuer = "", .audience = "a"}), "needs an issuer");
  EXPECT_PRED2(contains, refusal({.issuer = "https://id.example"}), "needs an audience");
  EXPECT_PRED2(contains, refusal({.issuer = "joe", .audience = "a"}), "no URL");
  EXPECT_PRED2(contains, refusal({.issuer = "http://127.0.0.1.example", .audience = "a"}), "use https");
  EXPECT_PRED2(contains, refusal({.issuer = "joe", .audience = "a", .jwks = "[]"}), "no JSON Web Key Set");
  EXPECT_PRED2(contains, refusal({.issuer = "joe", .audience = "a", .jwks = R"({"keys":[{}]})"}), "no key");
  EXPECT_EQ(refusal({.issuer = "http://id.example", .any_audience = true, .allow_http = true}),
            "nothing thrown");
  EXPECT_THROW(http::require_scope("read write"), std::invalid_argument);
  EXPECT_THROW(http::bearer_auth(TokenIssuer("a", "b").verifier(), "a\"b"), std::invalid_argument);
}

TEST(TokenCache, ARepeatedTokenIsNotVerifiedAgainButStillExpires) {
  in_order([] {
    const TokenIssuer issuer("demo", "notes");
    const TokenVerifier verifier = issuer.verifier();
    const std::string token = issuer.issue({{"sub", "ada"}}, 1min);
    const auto before = std::pair(counted("verified"), counted("cached"));
    for (int i = 0; i < 9; ++i) {
      EXPECT_EQ(outcome(verifier, token), "ada");
      sleep_for(10s);
    }
    EXPECT_EQ(std::pair(counted("verified"), counted("cached")),
              std::pair(before.first + 1, before.second + 8));
    EXPECT_EQ(outcome(verifier, token), "expired");
    EXPECT_EQ(outcome(TokenIssuer("demo", "notes").verifier(), token_of(issuer)), "unknown_key");
  });
}

TEST(TokenCache, ItIsBoundedAndKeepsWhatIsInUse) {
  const TokenIssuer issuer("demo", "notes");
  const TokenVerifier verifier(
      {.issuer = "demo", .audience = "notes", .jwks = issuer.jwks(), .cache_bytes = 10'000});
  const std::string busy = token_of(issuer, "busy");
  const std::string idle = token_of(issuer, "idle");
  verifier.verify(idle);
  const std::uint64_t before = counted("verified");
  for (int i = 0; i < 20; ++i) {
    verifier.verify(busy);
    verifier.verify(issuer.issue({{"jti", i}}));
  }
  verifier.verify(idle);
  EXPECT_EQ(counted("verified"), before + 22);
}

TEST(TokenKeys, CallersShareOneFetchWhichNoneOfThemCancels) {
  run({.loops = 2}, [] {
    Provider provider;
    const TokenIssuer key = provider.new_key();
    provider.answer({jwks({key}), 200, 100ms});
    const TokenVerifier verifier(provider.options(1h, 1ms));
    const std::string token = token_of(key);
    EXPECT_THROW(with_timeout(1ms, [&] { verifier.verify(token); }), TimedOut);
    std::vector<Task<std::string>> calls(20);
    for (std::size_t i = 0; i < calls.size(); ++i)
      calls[i] = spawn_on(i % 2, [&] { return outcome(verifier, token); });
    for (const auto& call : calls) EXPECT_EQ(call.get(), "ada");
    EXPECT_EQ(provider.fetches, 1);
  });
}

TEST(TokenKeys, AFetchThatEndsWithItsRuntimeIsMadeAgain) {
  Runtime outer({.loops = 1});
  const auto provider = outer.block_on([] { return std::make_unique<Provider>(); });
  const TokenIssuer key = provider->new_key();
  provider->answer({"", 200, 1h});
  const TokenVerifier verifier(provider->options(1h, 1h));
  {
    Runtime inner({.loops = 1});
    inner.submit([&] { verifier.verify(token_of(key)); });
    eventually([&] { return provider->fetches == 1; });
  }
  provider->answer({jwks({key})});
  EXPECT_EQ(outcome(verifier, token_of(key)), "ada");
}

TEST(TokenKeys, AnUnknownKeyCausesAFetchButNotMany) {
  run({.loops = 1}, [] {
    Provider provider;
    const TokenIssuer first = provider.new_key();
    const TokenIssuer second = provider.new_key();
    provider.answer({jwks({first})});
    const TokenVerifier verifier(provider.options(1h, 50ms));
    EXPECT_EQ(outcome(verifier, "junk"), "malformed");
    EXPECT_EQ(provider.fetches, 0);
    const std::string token = token_of(second);
    const Stopwatch watch;
    for (int i = 0; i < 100; ++i, sleep_for(1ms)) EXPECT_EQ(outcome(verifier, token), "unknown_key");
    EXPECT_LE(provider.fetches, 1 + watch.ms() / 50);

    provider.answer({jwks({first, second})});
    sleep_for(50ms);
    EXPECT_EQ(outcome(verifier, token), "ada");
    EXPECT_EQ(outcome(verifier, token_of(first)), "ada");
  });
}

TEST(TokenKeys, ARemovedKeyStopsWorkingOnEveryLoopEvenAfterARest) {
  const Log log;
  run({.loops = 2}, [] {
    Provider provider;
    const std::array keys{provider.new_key(), provider.new_key()};
    const std::array tokens{token_of(keys[0]), token_of(keys[1])};
    const TokenVerifier verifier(provider.options(10ms, 10ms));
    const auto after = [&](const std::string& published) {
      provider.answer({published});
      // A fetch that began before the change ends, and then its keys become overdue.
      outcome(verifier, token_of(provider.new_key()));
      sleep_for(20ms);
      std::string outcomes;
      for (std::size_t i = 0; i < 4; ++i)
        outcomes += spawn_on(i % 2, [&] { return outcome(verifier, tokens[i / 2]); }).get() + ' ';
      return outcomes;
    };
    EXPECT_EQ(after(jwks({keys[0], keys[1]})), "ada ada ada ada ");
    const std::uint64_t before = counted("verified");
    EXPECT_EQ(after(jwks({keys[1], keys[0]})), "ada ada ada ada ");
    EXPECT_EQ(counted("verified"), before);
    EXPECT_EQ(after(jwks({keys[1]})), "unknown_key unknown_key ada ada ");
    EXPECT_EQ(after(jwks({})), "unknown_key unknown_key unknown_key unknown_key ");
  });
}

TEST(TokenKeys, ARefreshHoldsUpNoCall) {
  run({.loops = 1}, [] {
    Provider provider;
    const TokenIssuer key = provider.new_key();
    provider.answer({jwks({key})});
    const TokenVerifier verifier(provider.options(500ms, 1ms));
    const std::string token = token_of(key);
    const Stopwatch watch;
    verifier.verify(token);
    provider.answer({jwks({provider.new_key()})});
    sleep_for(500ms);
    // On a slow machine, the keys may be overdue by now.
    EXPECT_TRUE(outcome(verifier, token) == "ada" || watch.ms() >= 1000);
    eventually([&] { return provider.fetches >= 2; });
    eventually([&] { return outcome(verifier, token) == "unknown_key"; });
  });
}

TEST(TokenKeys, OldKeysServeWhileTheProviderFailsButNotForEver) {
  const std::array<std::pair<Provider::Answer, const char*>, 4> failures{{
      {{jwks({}), 500}, "500"},
      {{"<html>"}, "no JSON Web Key Set"},
      {{jwks({}) + std::string(std::size_t{1} << 20, ' ')}, "1048576"},
      {{jwks({}), 200, 1h}, "timed out"},
  }};
  for (const auto& failure : failures) {
    const Log log;
    in_order([&] {
      Provider provider;
      const TokenIssuer key = provider.new_key();
      const std::string token = token_of(key);
      http::TokenOptions options = provider.options(10ms, 10ms);
      if (failure.first.delay.length() > 0s) options.fetch_timeout = 300ms;
      const TokenVerifier patient(options);
      options.max_key_age = 200ms;
      const TokenVerifier strict(options);
      const auto both_accept = [&] {
        return outcome(patient, token) == "ada" && outcome(strict, token) == "ada";
      };
      provider.answer({jwks({key})});
      eventually(both_accept);

      provider.answer(failure.first);
      eventually([&] {
        EXPECT_EQ(outcome(patient, token), "ada");
        return outcome(strict, token) == "no keys" && Log::has(failure.second);
      });
      EXPECT_EQ(outcome(patient, token_of(key, "bob")), "bob");

      provider.answer({jwks({key})});
      eventually(both_accept);
      provider.server.shutdown(0s);
    });
  }
}

TEST(TokenKeys, DiscoveryNamesAMismatchAndFollowsOnlySafeRedirects) {
  const Log log;
  run({.loops = 1}, [] {
    Provider provider;
    const std::string token = token_of(provider.new_key());
    http::TokenOptions options = provider.options(1h, 1h);
    const auto failure = [&] { return thrown_by([&] { TokenVerifier(options).verify(token); }); };
    provider.location = "/moved";
    EXPECT_PRED2(contains, failure(), "303");
    // This is the provider itself, in a form that does not count as loopback.
    provider.location = "http://[::ffff:127.0.0.1]:" + std::to_string(provider.server.port()) + "/keys";
    EXPECT_PRED2(contains, failure(), "use https");
    options.issuer.pop_back();
    EXPECT_PRED2(contains, failure(), "calls itself \"" + provider.url);
  });
}

TEST(TokenKeys, TheyComeOverTlsForLoopsAndPlainThreadsAndOutlastTheProvider) {
  const Log log;
  const Authority authority;
  Runtime runtime({.loops = 2});
  const auto provider = runtime.block_on([&] {
    return std::make_unique<Provider>(http::ServerOptions{.tls = authority.issue().credentials()});
  });
  const TokenIssuer key = provider->new_key();
  provider->answer({jwks({key})});
  const std::string token = token_of(key);
  http::TokenOptions options = provider->options(1ms, 1ms);
  options.jwks_url = provider->url + "keys";
  EXPECT_EQ(outcome(TokenVerifier(options), token), "no keys");

  options.trust = authority.trust();
  const TokenVerifier verifier(options);
  EXPECT_EQ(outcome(verifier, token), "ada");
  std::vector<Future<>> callers(4);
  for (Future<>& caller : callers) {
    caller = runtime.submit([&] {
      for (int i = 0; i < 100; ++i, sleep_for(200us)) EXPECT_EQ(outcome(verifier, token), "ada");
    });
  }
  eventually([&] { return outcome(verifier, token) == "ada" && provider->fetches >= 3; });
  runtime.block_on([&] { provider->server.shutdown(0s); });
  for (const Future<>& caller : callers) caller.get();
  runtime.shutdown(0s);
  EXPECT_EQ(outcome(verifier, token_of(key, "bob")), "bob");
}

TEST(BearerAuth, AnswersAsRfc6750SaysAndLogsNoToken) {
  in_order([] {
    const Log log;
    const TokenIssuer issuer("demo", "notes");
    http::Router routes;
    routes.use(http::access_log()).use(http::bearer_auth(issuer.verifier(), "notes"));
    routes.get("/me",
               [](Request&) { return spawn([] { return http::current_claims().json()["name"]; }).get(); });
    routes.group("/admin", [](http::Router& admin) {
      admin.use(http::require_scope("admin")).get("/", [](Request&) { return "yes"; });
    });
    routes.on_error<http::Error>(
        [](const http::Error& error, Request&) { return http::Response(error.status(), "mapped"); });
    const http::TestClient client(routes);
    const auto ask = [&](const char* path, const std::vector<std::string>& credentials) {
      http::TestHeaders headers;
      for (const std::string& value : credentials) headers.emplace_back("authorization", value);
      const http::Response response = client.get(path, headers);
      return std::to_string(response.status()) + ' ' + std::string(response.body()) + ' ' +
             std::string(response.header("WWW-Authenticate").value_or("-"));
    };
    const std::string token = issuer.issue({{"name", "Ada"}, {"scope", "administer"}});
    const std::string expired = issuer.issue({{"exp", 1}});
    const std::string challenge = R"( mapped Bearer realm="notes")";

    EXPECT_EQ(ask("/me", {"Bearer " + token}), R"(200 "Ada" -)");
    EXPECT_EQ(ask("/me", {"bEARER   " + token}), R"(200 "Ada" -)");
    EXPECT_EQ(ask("/admin", {"Bearer " + issuer.issue({{"scope", "read admin"}})}), "200 yes -");
    EXPECT_EQ(ask("/admin", {"Bearer " + token}),
              R"(403 mapped Bearer error="insufficient_scope", scope="admin")");
    EXPECT_EQ(ask("/me", {}), "401" + challenge);
    EXPECT_EQ(ask("/me", {"Basic " + token}), "401" + challenge);
    EXPECT_EQ(ask("/me", {"Bearer " + expired}),
              "401" + challenge + R"(, error="invalid_token", error_description="the token has expired")");
    EXPECT_PRED2(contains, ask("/me", {"Bearer"}), "401" + challenge + R"(, error="invalid_token")");
    EXPECT_PRED2(contains, ask("/me", {"Bearer " + token, "Bearer " + token}),
                 "400" + challenge + R"(, error="invalid_request")");
    EXPECT_TRUE(Log::has("status=401"));
    EXPECT_FALSE(Log::has("eyJ"));
    EXPECT_THROW(http::current_claims(), std::logic_error);
  });
}

TEST(BearerAuth, WithoutKeysItAnswers503AndRecovers) {
  run({.loops = 1}, [] {
    const Log log;
    Provider provider;
    const TokenIssuer key = provider.new_key();
    http::Router routes;
    routes.use(http::bearer_auth(TokenVerifier(provider.options(1h, 50ms)))).get("/", [](Request&) {});
    const http::TestClient client(routes);
    const http::TestHeaders headers{{"Authorization", "Bearer " + token_of(key)}};
    const Stopwatch watch;
    for (int i = 0; i < 10; ++i) {
      const http::Response response = client.get("/", headers);
      EXPECT_EQ(response.status(), 503);
      EXPECT_TRUE(response.header("Retry-After"));
    }
    EXPECT_LE(provider.fetches, 1 + watch.ms() / 50);
    EXPECT_FALSE(Log::has("eyJ"));
    provider.answer({jwks({key})});
    sleep_for(50ms);
    EXPECT_EQ(client.get("/", headers).status(), 204);
  });
}

}  // namespace
}  // namespace weft::test
