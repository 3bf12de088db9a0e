#include <openssl/err.h>
#include <openssl/pem.h>

#include <algorithm>
#include <climits>

#include <weft/io/ed25519.hpp>

#include <weft/io/detail/openssl.hpp>

namespace weft {
namespace crypto {
namespace {

constexpr std::size_t key_size = 32;
constexpr std::size_t signature_size = 64;

using Key = Owned<EVP_PKEY, EVP_PKEY_free>;
using Context = Owned<EVP_MD_CTX, EVP_MD_CTX_free>;

/// `read` is OpenSSL's function for blocks called `label`.
Key read_pem(std::string_view text, decltype(PEM_read_bio_PUBKEY)* read, const std::string& label) {
  const Owned<BIO, BIO_free> input(
      check(BIO_new_mem_buf(raw(text), static_cast<int>(std::min<std::size_t>(text.size(), INT_MAX)))));
  // With no callback, OpenSSL would ask the terminal for a password.
  const auto refuse = [](char*, int, int, void* asked) {
    *static_cast<bool*>(asked) = true;
    return -1;
  };
  bool encrypted = false;
  Key key(read(input.get(), nullptr, refuse, &encrypted));
  ERR_clear_error();
  if (!key)
    throw CorruptData(encrypted ? "the key in the PEM text is encrypted"
                                : "the text holds no whole PEM block of a " + label);
  if (EVP_PKEY_is_a(key.get(), "ED25519") == 0) {
    throw CorruptData(std::string("the key in the PEM text is ") + EVP_PKEY_get0_type_name(key.get()) +
                      ", not Ed25519");
  }
  return key;
}

std::string public_bytes(const Key& key) {
  std::string bytes(key_size, '\0');
  std::size_t size = key_size;
  check(EVP_PKEY_get_raw_public_key(key.get(), writable(bytes.data()), &size));
  return bytes;
}

}  // namespace

/// A key, and an operation on it whose algorithm has been looked up, to make copies of.
struct Ed25519Key {
  Ed25519Key(EVP_PKEY* its_key, decltype(EVP_DigestSignInit)* start) : key(check(its_key)) {
    check(start(prototype.get(), nullptr, nullptr, nullptr, key.get()));
  }

  Context operation() const {
    Context copy(check(EVP_MD_CTX_new()));
    check(EVP_MD_CTX_copy_ex(copy.get(), prototype.get()));
    return copy;
  }

  Key key;
  Context prototype{check(EVP_MD_CTX_new())};
};

}  // namespace crypto

using crypto::raw;

VerifyingKey::VerifyingKey(std::string_view bytes) {
  crypto::require_size(bytes, crypto::key_size, "an Ed25519 public key");
  key_ = std::make_shared<crypto::Ed25519Key>(
      EVP_PKEY_new_raw_public_key(EVP_PKEY_ED25519, nullptr, raw(bytes), bytes.size()), EVP_DigestVerifyInit);
}

VerifyingKey VerifyingKey::from_pem(std::string_view text) {
  return VerifyingKey(crypto::public_bytes(crypto::read_pem(text, PEM_read_bio_PUBKEY, "public key")));
}

std::string VerifyingKey::bytes() const { return crypto::public_bytes(key_->key); }

bool VerifyingKey::verify(std::string_view message, std::string_view signature) const {
  const int result = EVP_DigestVerify(key_->operation().get(), raw(signature), signature.size(), raw(message),
                                      message.size());
  if (result != 1) ERR_clear_error();
  return result == 1;
}

SigningKey::SigningKey(const Secret& seed) {
  crypto::require_size(seed.reveal(), crypto::key_size, "an Ed25519 private key");
  key_ = std::make_shared<crypto::Ed25519Key>(
      EVP_PKEY_new_raw_private_key(EVP_PKEY_ED25519, nullptr, raw(seed.reveal()), seed.size()),
      EVP_DigestSignInit);
}

SigningKey SigningKey::from_pem(std::string_view text) {
  const crypto::Key key = crypto::read_pem(text, PEM_read_bio_PrivateKey, "private key");
  return SigningKey(crypto::make_secret(crypto::key_size, [&](unsigned char* seed) {
    std::size_t size = crypto::key_size;
    crypto::check(EVP_PKEY_get_raw_private_key(key.get(), seed, &size));
  }));
}

VerifyingKey SigningKey::verifying_key() const { return VerifyingKey(crypto::public_bytes(key_->key)); }

std::string SigningKey::sign(std::string_view message) const {
  std::string signature(crypto::signature_size, '\0');
  std::size_t size = signature.size();
  crypto::check(EVP_DigestSign(key_->operation().get(), crypto::writable(signature.data()), &size,
                               raw(message), message.size()));
  return signature;
}

}  // namespace weft
