#include <openssl/core_names.h>
#include <openssl/kdf.h>

#include <bit>
#include <charconv>
#include <stdexcept>
#include <vector>

#include <weft/io/password.hpp>
#include <weft/offload.hpp>

#include <weft/io/detail/openssl.hpp>

namespace weft {
namespace {

constexpr std::size_t salt_size = 16;
constexpr std::size_t shortest_stored_hash = 16;

void require(bool holds, const char* complaint) {
  if (!holds) throw std::invalid_argument(complaint);
}

OSSL_PARAM bytes_parameter(const char* name, std::string_view bytes) {
  return OSSL_PARAM_construct_octet_string(name, const_cast<unsigned char*>(crypto::raw(bytes)),
                                           bytes.size());
}

Secret derive(EVP_KDF* function, const Secret& password, std::string_view salt, std::size_t size,
              std::vector<OSSL_PARAM> parameters) {
  require(size > 0, "a derived key must have at least one byte");
  parameters.insert(parameters.end(),
                    {bytes_parameter(OSSL_KDF_PARAM_PASSWORD, password.reveal()),
                     bytes_parameter(OSSL_KDF_PARAM_SALT, salt), OSSL_PARAM_construct_end()});
  return offload([&] {
    const crypto::Owned<EVP_KDF_CTX, EVP_KDF_CTX_free> context(crypto::check(EVP_KDF_CTX_new(function)));
    return crypto::make_secret(size, [&](unsigned char* key) {
      crypto::check(EVP_KDF_derive(context.get(), key, size, parameters.data()));
    });
  });
}

std::string to_unpadded_base64(std::string_view bytes) {
  const std::string text = to_base64(bytes);
  return text.substr(0, text.find('='));
}

/// Reads what `hash_password` writes, from left to right.
struct StoredReader {
  std::string_view rest;

  [[noreturn]] static void fail() {
    throw CorruptData("verify_password: the stored text is not of the form $scrypt$ln=N,r=N,p=N$salt$hash");
  }

  void skip(std::string_view text) {
    if (!rest.starts_with(text)) fail();
    rest.remove_prefix(text.size());
  }

  std::uint32_t number_after(std::string_view label) {
    skip(label);
    std::uint32_t number = 0;
    const auto [end, error] = std::from_chars(rest.data(), rest.data() + rest.size(), number);
    if (error != std::errc()) fail();
    rest.remove_prefix(end - rest.data());
    return number;
  }

  std::string bytes() {
    skip("$");
    const std::string_view text = rest.substr(0, rest.find('$'));
    rest.remove_prefix(text.size());
    return from_base64(text);
  }
};

}  // namespace

Secret pbkdf2(const Secret& password, std::string_view salt, const Pbkdf2Options& options) {
  static EVP_KDF* const function = crypto::check(EVP_KDF_fetch(nullptr, "PBKDF2", nullptr));
  require(options.iterations > 0, "pbkdf2: there must be at least one iteration");
  std::uint32_t iterations = options.iterations;
  int as_in_the_rfc = 1;  // without the lower bounds of NIST SP 800-132
  return derive(
      function, password, salt, options.size,
      {crypto::digest_parameter(options.hash), OSSL_PARAM_construct_uint32(OSSL_KDF_PARAM_ITER, &iterations),
       OSSL_PARAM_construct_int(OSSL_KDF_PARAM_PKCS5, &as_in_the_rfc)});
}

Secret scrypt(const Secret& password, std::string_view salt, const ScryptOptions& options) {
  static EVP_KDF* const function = crypto::check(EVP_KDF_fetch(nullptr, "SCRYPT", nullptr));
  auto [n, r, p, size, max_memory] = options;
  require(n > 1 && std::has_single_bit(n), "scrypt: the cost must be a power of two, from 2");
  require(r > 0 && p > 0, "scrypt: the block size and the parallelism must be at least 1");
  require(std::bit_width(n) <= std::uint64_t{16} * r, "scrypt: the cost must be below 2^(16 * block size)");
  require(n + p + 2 <= max_memory / 128 / r, "scrypt: these costs need more memory than max_memory allows");
  return derive(function, password, salt, size,
                {OSSL_PARAM_construct_uint64(OSSL_KDF_PARAM_SCRYPT_N, &n),
                 OSSL_PARAM_construct_uint32(OSSL_KDF_PARAM_SCRYPT_R, &r),
                 OSSL_PARAM_construct_uint32(OSSL_KDF_PARAM_SCRYPT_P, &p),
                 OSSL_PARAM_construct_size_t(OSSL_KDF_PARAM_SCRYPT_MAXMEM, &max_memory)});
}

std::string hash_password(const Secret& password, const ScryptOptions& options) {
  require(options.size >= shortest_stored_hash, "hash_password: the size must be at least 16");
  const std::string salt = random_bytes(salt_size);
  const Secret hash = scrypt(password, salt, options);
  return "$scrypt$ln=" + std::to_string(std::countr_zero(options.cost)) +
         ",r=" + std::to_string(options.block_size) + ",p=" + std::to_string(options.parallelism) + '$' +
         to_unpadded_base64(salt) + '$' + to_unpadded_base64(hash.reveal());
}

bool verify_password(const Secret& password, std::string_view stored, const ScryptOptions& options) {
  StoredReader reader{stored};
  const std::uint32_t log_cost = reader.number_after("$scrypt$ln=");
  const std::uint32_t r = reader.number_after(",r=");
  const std::uint32_t p = reader.number_after(",p=");
  const std::string salt = reader.bytes();
  const Secret hash(reader.bytes());
  if (log_cost >= 64 || hash.size() < shortest_stored_hash || !reader.rest.empty()) StoredReader::fail();
  return scrypt(password, salt, {std::uint64_t{1} << log_cost, r, p, hash.size(), options.max_memory}) ==
         hash;
}

}  // namespace weft
