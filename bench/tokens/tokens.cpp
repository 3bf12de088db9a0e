// What a bearer token adds to a request, with a pipelining client on the server's loop, beside the check of
// its signature by OpenSSL alone. Each iteration is one request, or one check.
#include <benchmark/benchmark.h>
#include <openssl/core_names.h>
#include <openssl/ec.h>
#include <openssl/evp.h>
#include <openssl/rsa.h>

#include <ctime>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include <weft/http/server.hpp>
#include <weft/http/tokens.hpp>
#include <weft/io/digest.hpp>
#include <weft/metrics.hpp>
#include <weft/net.hpp>
#include <weft/runtime.hpp>

namespace {

namespace http = weft::http;
namespace json = weft::json;
using benchmark::State;
using weft::to_base64url;

constexpr std::size_t depth = 64;
/// More than the default cache holds, so that each is new when its turn comes again.
constexpr std::size_t many = 96 * depth;

const unsigned char* raw(std::string_view text) {
  return reinterpret_cast<const unsigned char*>(text.data());
}
unsigned char* writable(std::string& text) { return reinterpret_cast<unsigned char*>(text.data()); }

std::string bytes_of(const BIGNUM* number, int size) {
  std::string bytes(static_cast<std::size_t>(size), '\0');
  BN_bn2binpad(number, writable(bytes), size);
  return bytes;
}

/// A provider's key, and tokens of about 1 KB that it has signed.
struct Provider {
  explicit Provider(const std::string& its_algorithm) : algorithm(its_algorithm) {
    json::Object jwk;
    if (algorithm == "RS256") {
      key.reset(EVP_RSA_gen(2048), EVP_PKEY_free);
      jwk = {{"kid", "1"}, {"kty", "RSA"}, {"n", parameter(OSSL_PKEY_PARAM_RSA_N, 256)}, {"e", "AQAB"}};
    } else if (algorithm == "ES256") {
      key.reset(EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"), EVP_PKEY_free);
      jwk = {{"kid", "1"},
             {"kty", "EC"},
             {"crv", "P-256"},
             {"x", parameter(OSSL_PKEY_PARAM_EC_PUB_X, 32)},
             {"y", parameter(OSSL_PKEY_PARAM_EC_PUB_Y, 32)}};
    } else {
      key.reset(EVP_PKEY_Q_keygen(nullptr, nullptr, "ED25519"), EVP_PKEY_free);
      std::string x(32, '\0');
      std::size_t size = x.size();
      EVP_PKEY_get_raw_public_key(key.get(), writable(x), &size);
      jwk = {{"kid", "1"}, {"kty", "OKP"}, {"crv", "Ed25519"}, {"x", to_base64url(x)}};
    }
    jwks = json::write(json::Object{{"keys", json::Array{jwk}}});
    for (std::size_t i = 0; i < many; ++i) tokens.push_back(issue(i));
  }

  static const Provider& of(const std::string& algorithm) {
    static std::map<std::string, Provider> all;
    return all.try_emplace(algorithm, algorithm).first->second;
  }

  const EVP_MD* hash() const { return algorithm == "EdDSA" ? nullptr : EVP_sha256(); }

  std::string parameter(const char* name, int size) const {
    BIGNUM* number = nullptr;
    EVP_PKEY_get_bn_param(key.get(), name, &number);
    const std::shared_ptr<BIGNUM> owned(number, BN_free);
    return to_base64url(bytes_of(number, size));
  }

  std::string issue(std::size_t id) {
    const json::Object claims{{"iss", "https://id.example/realms/shop"},
                              {"aud", json::Array{"account", "notes"}},
                              {"exp", std::time(nullptr) + 3600},
                              {"jti", id},
                              {"sub", "8d2c1f3e-5b7a-4c90-a1d4-6e2f0b9c7a35"},
                              {"scope", "openid profile email notes:read"},
                              {"groups", json::Array(12, "8d2c1f3e-5b7a-4c90-a1d4-6e2f0b9c7a35")}};
    message = to_base64url(json::write(json::Object{{"alg", algorithm}, {"typ", "JWT"}, {"kid", "1"}})) +
              '.' + to_base64url(json::write(claims));
    const std::shared_ptr<EVP_MD_CTX> context(EVP_MD_CTX_new(), EVP_MD_CTX_free);
    EVP_DigestSignInit(context.get(), nullptr, hash(), nullptr, key.get());
    std::size_t size = 256;
    signature.resize(size);
    EVP_DigestSign(context.get(), writable(signature), &size, raw(message), message.size());
    signature.resize(size);
    if (algorithm != "ES256") return message + '.' + to_base64url(signature);
    const unsigned char* der = raw(signature);
    const std::shared_ptr<ECDSA_SIG> pair(d2i_ECDSA_SIG(nullptr, &der, static_cast<long>(size)),
                                          ECDSA_SIG_free);
    return message + '.' +
           to_base64url(bytes_of(ECDSA_SIG_get0_r(pair.get()), 32) +
                        bytes_of(ECDSA_SIG_get0_s(pair.get()), 32));
  }

  std::string algorithm;
  std::shared_ptr<EVP_PKEY> key;
  std::string jwks;
  std::vector<std::string> tokens;
  std::string message;  ///< Of the last token, with its signature as OpenSSL takes it.
  std::string signature;
};

/// OpenSSL's fastest way: one context for all checks, and nothing to decode.
void openssl(State& state, const char* algorithm) {
  const Provider& provider = Provider::of(algorithm);
  const std::string_view message = provider.message;
  const std::string_view signature = provider.signature;
  const std::shared_ptr<EVP_PKEY_CTX> prehashed(EVP_PKEY_CTX_new(provider.key.get(), nullptr),
                                                EVP_PKEY_CTX_free);
  const std::shared_ptr<EVP_MD_CTX> whole(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  if (provider.hash() != nullptr) {
    EVP_PKEY_verify_init(prehashed.get());
    EVP_PKEY_CTX_set_signature_md(prehashed.get(), provider.hash());
  } else {
    EVP_DigestVerifyInit(whole.get(), nullptr, nullptr, nullptr, provider.key.get());
  }
  for ([[maybe_unused]] const auto each : state) {
    const int result =
        provider.hash() != nullptr
            ? EVP_PKEY_verify(prehashed.get(), raw(signature), signature.size(), raw(weft::sha256(message)),
                              32)
            : EVP_DigestVerify(whole.get(), raw(signature), signature.size(), raw(message), message.size());
    if (result != 1) return state.SkipWithError("a check failed");
  }
}

/// Sends the provider's first `count` tokens in turn.
void exchange(State& state, const Provider& provider, std::size_t count, bool with_filter) {
  http::Router routes;
  if (with_filter) {
    routes.use(http::bearer_auth(http::TokenVerifier(
        {.issuer = "https://id.example/realms/shop", .audience = "notes", .jwks = provider.jwks})));
  }
  routes.get("/", [](http::Request&) { return "Hello, World!"; });
  const auto request = [&](std::size_t i) {
    return "GET / HTTP/1.1\r\nHost: bench\r\nAuthorization: Bearer " + provider.tokens[i] + "\r\n\r\n";
  };
  std::vector<std::string> batches(count / depth);
  for (std::size_t i = 0; i < count; ++i) batches[i / depth] += request(i);

  const http::Server server = http::listen({}, routes);
  const weft::tcp::Stream probe = weft::tcp::connect(server.address());
  probe.write(request(many - 1));
  probe.shutdown();
  const std::size_t answer_size = probe.read_all().size();
  const weft::tcp::Stream client = weft::tcp::connect(server.address());
  const weft::metrics::Counter cached("weft_http_tokens_total", "", {{"result", "cached"}});
  const std::uint64_t before = cached.value();
  for (std::size_t next = 0; state.KeepRunningBatch(depth); ++next) {
    client.write(batches[next % batches.size()]);
    if (!client.read_exactly(depth * answer_size).view().starts_with("HTTP/1.1 200"))
      return state.SkipWithError("a request failed");
  }
  state.counters["cached"] = {static_cast<double>(cached.value() - before),
                              benchmark::Counter::kAvgIterations};
  state.counters["bytes"] = static_cast<double>(provider.tokens[0].size());
}

void no_filter(State& state, const char* algorithm) {
  exchange(state, Provider::of(algorithm), depth, false);
}
void repeated_token(State& state, const char* algorithm) {
  exchange(state, Provider::of(algorithm), depth, true);
}
void new_token(State& state, const char* algorithm) { exchange(state, Provider::of(algorithm), many, true); }

}  // namespace

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  for (const char* algorithm : {"RS256", "ES256", "EdDSA"}) {
    const auto add = [&](const char* name, auto measure) {
      benchmark::RegisterBenchmark((algorithm + std::string(name)).c_str(), measure, algorithm);
    };
    add("/no_filter", no_filter);
    add("/repeated_token", repeated_token);
    add("/new_token", new_token);
    add("/openssl", openssl);
  }
  // Signing the tokens holds the loop for seconds.
  weft::run({.loops = 1, .stall_limit = std::chrono::hours::max()},
            [] { benchmark::RunSpecifiedBenchmarks(); });
}
