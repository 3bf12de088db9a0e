#include "tokens/key_set.hpp"

#include <openssl/core_names.h>
#include <openssl/ec.h>
#include <openssl/err.h>
#include <openssl/param_build.h>
#include <openssl/rsa.h>

#include <algorithm>
#include <array>
#include <memory>
#include <optional>

#include <weft/io/ed25519.hpp>
#include <weft/io/encoding.hpp>

#include <weft/io/detail/openssl.hpp>

#include "tokens/members.hpp"

namespace weft::http::tokens {
namespace {

using crypto::check;
using crypto::raw;
using io::Owned;

constexpr std::size_t max_keys = 256;
constexpr int min_rsa_bits = 2048;
constexpr int max_rsa_bits = 8192;

struct Algorithm {
  std::string_view name;
  std::string_view key_type;
  std::string_view curve;
  Hash hash;
  std::size_t coordinate_size = 0;
};

/// A key that names no algorithm gets the first for its type and curve.
constexpr std::array<Algorithm, 10> algorithms{{
    {"RS256", "RSA", "", Hash::sha256},
    {"RS384", "RSA", "", Hash::sha384},
    {"RS512", "RSA", "", Hash::sha512},
    {"PS256", "RSA", "", Hash::sha256},
    {"PS384", "RSA", "", Hash::sha384},
    {"PS512", "RSA", "", Hash::sha512},
    {"ES256", "EC", "P-256", Hash::sha256, 32},
    {"ES384", "EC", "P-384", Hash::sha384, 48},
    {"ES512", "EC", "P-521", Hash::sha512, 66},
    {"EdDSA", "OKP", "Ed25519", Hash::sha512},
}};

/// "Ed25519" is a newer name for the only kind of "EdDSA" that is supported.
std::string_view usual_name(std::string_view algorithm) noexcept {
  return algorithm == "Ed25519" ? "EdDSA" : algorithm;
}

using Number = Owned<BIGNUM, BN_free>;
using Parameters = Owned<OSSL_PARAM_BLD, OSSL_PARAM_BLD_free>;
using KeyContext = Owned<EVP_PKEY_CTX, EVP_PKEY_CTX_free>;

Number number(std::string_view bytes) {
  return Number(check(BN_bin2bn(raw(bytes), static_cast<int>(bytes.size()), nullptr)));
}

/// Setting a verification up costs more than copying one, so each key keeps one to copy.
std::shared_ptr<EVP_PKEY_CTX> prototype(const char* key_type, const Parameters& builder, Hash hash) {
  const Owned<OSSL_PARAM, OSSL_PARAM_free> parameters(check(OSSL_PARAM_BLD_to_param(builder.get())));
  const KeyContext import(check(EVP_PKEY_CTX_new_from_name(nullptr, key_type, nullptr)));
  check(EVP_PKEY_fromdata_init(import.get()));
  EVP_PKEY* made = nullptr;
  check(EVP_PKEY_fromdata(import.get(), &made, EVP_PKEY_PUBLIC_KEY, parameters.get()));
  const Owned<EVP_PKEY, EVP_PKEY_free> key(made);
  KeyContext context(check(EVP_PKEY_CTX_new_from_pkey(nullptr, key.get(), nullptr)));
  check(EVP_PKEY_verify_init(context.get()));
  check(EVP_PKEY_CTX_set_signature_md(context.get(), crypto::algorithm(hash)));
  return context;
}

bool verify_digest(const EVP_PKEY_CTX& original, std::string_view digest, std::string_view signature) {
  const KeyContext context(check(EVP_PKEY_CTX_dup(&original)));
  const int result =
      EVP_PKEY_verify(context.get(), raw(signature), signature.size(), raw(digest), digest.size());
  if (result != 1) ERR_clear_error();
  return result == 1;
}

void read_rsa(const json::Value& jwk, const Algorithm& algorithm, PublicKey& key) {
  const Number modulus = number(from_base64(text_member(jwk, "n")));
  const Number exponent = number(from_base64(text_member(jwk, "e")));
  const int bits = BN_num_bits(modulus.get());
  if (bits < min_rsa_bits || bits > max_rsa_bits || BN_num_bits(exponent.get()) < 2)
    throw CorruptData("the RSA key is weak or too large");
  const Parameters parameters(check(OSSL_PARAM_BLD_new()));
  check(OSSL_PARAM_BLD_push_BN(parameters.get(), OSSL_PKEY_PARAM_RSA_N, modulus.get()));
  check(OSSL_PARAM_BLD_push_BN(parameters.get(), OSSL_PKEY_PARAM_RSA_E, exponent.get()));
  const auto context = prototype("RSA", parameters, algorithm.hash);
  if (algorithm.name.starts_with("PS")) {
    check(EVP_PKEY_CTX_set_rsa_padding(context.get(), RSA_PKCS1_PSS_PADDING));
    check(EVP_PKEY_CTX_set_rsa_pss_saltlen(context.get(), RSA_PSS_SALTLEN_DIGEST));
  }
  key.verify = [context, &algorithm](std::string_view message, std::string_view signature) {
    return verify_digest(*context, digest(algorithm.hash, message), signature);
  };
}

/// Some providers drop a coordinate's leading zeros, and some add one.
std::string coordinate(std::string_view text, std::size_t size) {
  std::string bytes(size, '\0');
  check(
      BN_bn2binpad(number(from_base64(text)).get(), crypto::writable(bytes.data()), static_cast<int>(size)));
  return bytes;
}

/// A token has the two numbers of an ECDSA signature side by side, and OpenSSL wants them in DER.
std::string der_signature(std::string_view pair) {
  const Owned<ECDSA_SIG, ECDSA_SIG_free> signature(check(ECDSA_SIG_new()));
  Number r = number(pair.substr(0, pair.size() / 2));
  Number s = number(pair.substr(pair.size() / 2));
  ECDSA_SIG_set0(signature.get(), r.release(), s.release());
  constexpr std::size_t most_framing = 12;
  std::string der(pair.size() + most_framing, '\0');
  unsigned char* end = crypto::writable(der.data());
  const int size = i2d_ECDSA_SIG(signature.get(), &end);
  check(size);
  der.resize(static_cast<std::size_t>(size));
  return der;
}

void read_ecdsa(const json::Value& jwk, const Algorithm& algorithm, PublicKey& key) {
  constexpr char uncompressed = 4;
  const std::string point = uncompressed + coordinate(text_member(jwk, "x"), algorithm.coordinate_size) +
                            coordinate(text_member(jwk, "y"), algorithm.coordinate_size);
  const Parameters parameters(check(OSSL_PARAM_BLD_new()));
  check(OSSL_PARAM_BLD_push_utf8_string(parameters.get(), OSSL_PKEY_PARAM_GROUP_NAME, algorithm.curve.data(),
                                        algorithm.curve.size()));
  check(OSSL_PARAM_BLD_push_octet_string(parameters.get(), OSSL_PKEY_PARAM_PUB_KEY, point.data(),
                                         point.size()));
  key.verify = [context = prototype("EC", parameters, algorithm.hash), &algorithm](
                   std::string_view message, std::string_view signature) {
    return signature.size() == 2 * algorithm.coordinate_size &&
           verify_digest(*context, digest(algorithm.hash, message), der_signature(signature));
  };
}

void read_ed25519(const json::Value& jwk, PublicKey& key) {
  key.verify = std::bind_front(&VerifyingKey::verify, VerifyingKey(from_base64(text_member(jwk, "x"))));
}

bool is_for_signatures(const json::Value& jwk) {
  const std::string_view use = text_member(jwk, "use");
  const std::vector<std::string_view> operations = texts_member(jwk, "key_ops");
  return (use.empty() || use == "sig") &&
         (operations.empty() || std::ranges::count(operations, "verify") > 0);
}

std::optional<PublicKey> read_key(const json::Value& jwk) try {
  const std::string_view name = usual_name(text_member(jwk, "alg"));
  const auto* const algorithm = std::ranges::find_if(algorithms, [&](const Algorithm& each) {
    return each.key_type == text_member(jwk, "kty") && each.curve == text_member(jwk, "crv") &&
           (name.empty() || name == each.name);
  });
  if (algorithm == algorithms.end() || !is_for_signatures(jwk)) return std::nullopt;
  PublicKey key{std::string(text_member(jwk, "kid")), algorithm->name, {}, {}};
  for (const char* part : {"n", "e", "x", "y"}) key.material.append(text_member(jwk, part)).append(".");
  if (algorithm->key_type == "RSA") {
    read_rsa(jwk, *algorithm, key);
  } else if (algorithm->key_type == "EC") {
    read_ecdsa(jwk, *algorithm, key);
  } else {
    read_ed25519(jwk, key);
  }
  return key;
} catch (const std::runtime_error&) {
  return std::nullopt;
} catch (const std::invalid_argument&) {
  return std::nullopt;
}

}  // namespace

bool PublicKey::fits(std::string_view its_id, std::string_view its_algorithm) const noexcept {
  return usual_name(its_algorithm) == algorithm && (its_id == id || its_id.empty() || id.empty());
}

bool is_supported(std::string_view algorithm) noexcept {
  return std::ranges::count(algorithms, usual_name(algorithm), &Algorithm::name) > 0;
}

KeySet::KeySet(std::string_view jwks) {
  json::Array listed;
  try {
    listed = json::parse(jwks)["keys"].items();
  } catch (const json::Error& error) {
    throw CorruptData(std::string("the text is no JSON Web Key Set: ") + error.what());
  }
  if (listed.size() > max_keys)
    throw CorruptData("the key set has more than " + std::to_string(max_keys) + " keys");
  for (const json::Value& jwk : listed) {
    if (std::optional<PublicKey> key = read_key(jwk)) keys_.push_back(std::move(*key));
  }
}

bool KeySet::operator==(const KeySet& other) const {
  return std::ranges::is_permutation(keys_, other.keys_, [](const PublicKey& a, const PublicKey& b) {
    return a.id == b.id && a.algorithm == b.algorithm && a.material == b.material;
  });
}

}  // namespace weft::http::tokens
