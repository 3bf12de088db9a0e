#include "support/certificates.hpp"

#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include <atomic>

#include <weft/io/detail/openssl.hpp>

namespace weft::test {
namespace {

using crypto::check;
using crypto::Owned;

template <class Write>
std::string written_by(Write write) {
  const Owned<BIO, BIO_free> text(check(BIO_new(BIO_s_mem())));
  check(write(text.get()));
  char* data = nullptr;
  const long size = BIO_get_mem_data(text.get(), &data);
  return {data, static_cast<std::size_t>(size)};
}

long next_serial() {
  static std::atomic<long> last{0};
  return ++last;
}

}  // namespace

struct Authority::Signer {
  /// With no `alternative_names` it is an authority, and with no `parent` it signs itself.
  Signer(const Signer* parent, const std::string& name, const std::string& alternative_names,
         int valid_days) {
    constexpr long day = 24L * 60 * 60;
    const Signer& issuer = parent != nullptr ? *parent : *this;
    X509* made = certificate.get();
    X509_set_version(made, X509_VERSION_3);
    ASN1_INTEGER_set(X509_get_serialNumber(made), next_serial());
    X509_gmtime_adj(X509_getm_notBefore(made), -30 * day);
    X509_gmtime_adj(X509_getm_notAfter(made), valid_days * day);
    check(X509_set_pubkey(made, key.get()));
    check(X509_NAME_add_entry_by_txt(X509_get_subject_name(made), "CN", MBSTRING_UTF8, crypto::raw(name),
                                     static_cast<int>(name.size()), -1, 0));
    check(X509_set_issuer_name(made, X509_get_subject_name(issuer.certificate.get())));
    if (alternative_names.empty()) {
      extend(NID_basic_constraints, "critical,CA:TRUE");
      extend(NID_key_usage, "critical,keyCertSign");
    } else {
      extend(NID_subject_alt_name, alternative_names);
    }
    check(X509_sign(made, issuer.key.get(), EVP_sha256()));
    pem = written_by([&](BIO* text) { return PEM_write_bio_X509(text, made); });
    if (parent != nullptr) chain = pem + parent->chain;
  }

  void extend(int kind, const std::string& value) const {
    const Owned<X509_EXTENSION, X509_EXTENSION_free> extension(
        check(X509V3_EXT_conf_nid(nullptr, nullptr, kind, value.c_str())));
    check(X509_add_ext(certificate.get(), extension.get(), -1));
  }

  Owned<EVP_PKEY, EVP_PKEY_free> key{check(EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"))};
  Owned<X509, X509_free> certificate{check(X509_new())};
  std::string pem;
  std::string chain;  ///< From this one up to, but without, the root.
};

Authority::Authority() : Authority(nullptr) {}

Authority::Authority(const Signer* parent)
    : signer_(
          std::make_shared<Signer>(parent, "weft test authority " + std::to_string(next_serial()), "", 2)) {}

Authority Authority::intermediate() const { return Authority(signer_.get()); }

std::string Authority::pem() const { return signer_->pem; }

Issued Authority::issue(const std::vector<std::string>& names, const IssueOptions& options) const {
  std::string listed;
  for (const std::string& name : names) {
    const bool address =
        name.find(':') != std::string::npos || name.find_first_not_of("0123456789.") == std::string::npos;
    const char* kind = address ? "IP:" : "DNS:";
    if (name.find('@') != std::string::npos) kind = "email:";
    if (name.find('/') != std::string::npos) kind = "URI:";
    listed.append(listed.empty() ? "" : ",").append(kind).append(name);
  }
  const Signer leaf(signer_.get(), names.at(0), listed, options.valid_days);
  const std::string& password = options.password;
  return {.chain = leaf.chain, .key = written_by([&](BIO* text) {
                                 return PEM_write_bio_PrivateKey(
                                     text, leaf.key.get(), password.empty() ? nullptr : EVP_aes_128_cbc(),
                                     crypto::raw(password), static_cast<int>(password.size()), nullptr,
                                     nullptr);
                               })};
}

}  // namespace weft::test
