// Reading certificates and keys. All of it blocks, and throws as `tls::Credentials` says.
#pragma once

#include <openssl/x509.h>

#include <string>

#include <weft/io/credentials.hpp>
#include <weft/io/detail/openssl.hpp>

namespace weft::io {

inline void free_certificates(STACK_OF(X509) * certificates) noexcept {
  sk_X509_pop_free(certificates, X509_free);
}

using Certificates = crypto::Owned<STACK_OF(X509), free_certificates>;

/// Returns at least one certificate.
Certificates read_certificates(const tls::Pem& pem);

/// A certificate with its issuers and its key.
struct KeyedChain {
  explicit KeyedChain(const tls::Identity& identity);

  /// Where it comes from, for errors.
  std::string origin;
  Certificates issuers;
  crypto::Owned<X509, X509_free> leaf;
  crypto::Owned<EVP_PKEY, EVP_PKEY_free> key;
};

}  // namespace weft::io
