// Throw-away certificates, made at run time. Link `weft_test_certificates`.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include <weft/io/credentials.hpp>

namespace weft::test {

/// A certificate with its intermediate issuers, and its key, as PEM text.
struct Issued {
  std::string chain;
  std::string key;

  tls::Identity identity() const { return {.chain = tls::Pem::text(chain), .key = tls::Pem::text(key)}; }
  tls::Credentials credentials() const { return tls::Credentials({.certificates = {identity()}}); }
};

struct IssueOptions {
  /// Negative for one that has expired.
  int valid_days = 1;
  /// If it is not empty, the key is encrypted.
  std::string password{};
};

/// A root that no system trusts.
class Authority {
 public:
  Authority();

  /// One that this has signed.
  Authority intermediate() const;

  /// For servers and clients with these host names and addresses. The first is also the common name.
  Issued issue(const std::vector<std::string>& names = {"localhost", "127.0.0.1", "::1"},
               const IssueOptions& options = {}) const;

  std::string pem() const;
  tls::Trust trust() const { return tls::Trust(tls::Pem::text(pem())); }

 private:
  struct Signer;
  explicit Authority(const Signer* parent);

  std::shared_ptr<const Signer> signer_;
};

}  // namespace weft::test
