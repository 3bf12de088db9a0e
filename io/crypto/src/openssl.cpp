#include <weft/io/detail/openssl.hpp>

#include <openssl/core_names.h>
#include <openssl/crypto.h>
#include <openssl/err.h>

#include <array>
#include <stdexcept>
#include <string>

namespace weft::crypto {
namespace {

/// In the order of `Hash`.
constexpr std::array names{"SHA2-224", "SHA2-256", "SHA2-384", "SHA2-512", "SHA2-512/224", "SHA2-512/256"};

/// OpenSSL would free its state at exit, under the loops of a `Runtime` that is static or was never ended.
/// Only its first call can forbid that, so this comes before any static of the program.
[[gnu::constructor(101)]] void keep_openssl_at_exit() {
  OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, nullptr);
}

}  // namespace

const char* take_openssl_reason() noexcept {
  const char* reason = ERR_reason_error_string(ERR_peek_last_error());
  ERR_clear_error();
  return reason != nullptr ? reason : "OpenSSL gives no reason";
}

void fail() { throw std::runtime_error(std::string("OpenSSL: ") + take_openssl_reason()); }

void require_size(std::string_view bytes, std::size_t size, std::string_view what) {
  if (bytes.size() == size) return;
  throw std::invalid_argument(std::string(what) + " must have " + std::to_string(size) + " bytes, not " +
                              std::to_string(bytes.size()));
}

const EVP_MD* algorithm(Hash hash) {
  static const auto fetched = [] {
    std::array<const EVP_MD*, names.size()> all{};
    for (std::size_t i = 0; i < all.size(); ++i) all[i] = check(EVP_MD_fetch(nullptr, names[i], nullptr));
    return all;
  }();
  return fetched.at(static_cast<std::size_t>(hash));
}

OSSL_PARAM digest_parameter(Hash hash) {
  const char* name = names.at(static_cast<std::size_t>(hash));
  return OSSL_PARAM_construct_utf8_string(OSSL_ALG_PARAM_DIGEST, const_cast<char*>(name), 0);
}

}  // namespace weft::crypto
