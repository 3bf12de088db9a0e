#include <weft/io/detail/pem.hpp>

#include <openssl/err.h>
#include <openssl/pem.h>

#include <cstdio>

#include <weft/io/ext/fd.hpp>

namespace weft::io {
namespace {

using crypto::check;
using crypto::take_openssl_reason;
using tls::Cause;

/// Names `pem` for an error. It never gives the text itself, which may be a key.
std::string origin_of(const tls::Pem& pem) { return pem.is_file ? pem.source : "the PEM text"; }

crypto::Owned<BIO, BIO_free> open_pem(const tls::Pem& pem) {
  ERR_clear_error();
  if (!pem.is_file) {
    return crypto::Owned<BIO, BIO_free>(
        check(BIO_new_mem_buf(pem.source.data(), static_cast<int>(pem.source.size()))));
  }
  if (pem.source.find("-----BEGIN") != std::string::npos) {
    throw tls::Error(Cause::bad_pem, "Pem::file was given PEM text in place of a path; use Pem::text");
  }
  std::FILE* file = std::fopen(pem.source.c_str(), "re");
  if (const int error = errno; file == nullptr) throw os_error(error, "open " + pem.source);
  return crypto::Owned<BIO, BIO_free>(check(BIO_new_fp(file, BIO_CLOSE)));
}

/// OpenSSL's own callback would ask on the terminal.
struct Password {
  static int give(char* room, int size, int /*writing*/, void* self) noexcept {
    auto& password = *static_cast<Password*>(self);
    password.asked = true;
    return static_cast<int>(password.text.copy(room, size));
  }

  std::string_view text;
  bool asked = false;
};

EVP_PKEY* read_key(const tls::Identity& identity) {
  Password password{.text = identity.password};
  EVP_PKEY* key = PEM_read_bio_PrivateKey(open_pem(identity.key).get(), nullptr, &Password::give, &password);
  ERR_clear_error();
  if (key != nullptr) return key;
  const std::string origin = origin_of(identity.key);
  if (!password.asked) throw tls::Error(Cause::bad_pem, origin + " holds no private key in PEM form");
  throw tls::Error(Cause::bad_pem, "the key in " + origin + " is encrypted, and the password is " +
                                       (identity.password.empty() ? "missing" : "wrong"));
}

}  // namespace

Certificates read_certificates(const tls::Pem& pem) {
  const auto source = open_pem(pem);
  Certificates all(check(sk_X509_new_null()));
  Password none;
  while (X509* next = PEM_read_bio_X509_AUX(source.get(), nullptr, &Password::give, &none)) {
    check(sk_X509_push(all.get(), next));
  }
  const int count = sk_X509_num(all.get());
  if (ERR_GET_REASON(ERR_peek_last_error()) != PEM_R_NO_START_LINE) {
    throw tls::Error(Cause::bad_pem, "certificate " + std::to_string(count + 1) + " in " + origin_of(pem) +
                                         " is damaged: " + take_openssl_reason());
  }
  ERR_clear_error();
  if (count == 0) throw tls::Error(Cause::bad_pem, origin_of(pem) + " holds no certificate in PEM form");
  return all;
}

KeyedChain::KeyedChain(const tls::Identity& identity)
    : origin(origin_of(identity.chain)),
      issuers(read_certificates(identity.chain)),
      leaf(sk_X509_shift(issuers.get())),
      key(read_key(identity)) {
  if (X509_check_private_key(leaf.get(), key.get()) == 1) return;
  ERR_clear_error();
  throw tls::Error(Cause::key_mismatch, "the key in " + origin_of(identity.key) +
                                            " does not match the first certificate in " + origin);
}

}  // namespace weft::io
