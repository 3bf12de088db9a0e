// Reading the names in a peer's certificate.
#include <arpa/inet.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include <array>

#include <weft/io/detail/openssl.hpp>
#include <weft/io/ext/tls_layers.hpp>

#include "session.hpp"

namespace weft {
namespace {

using crypto::check;
using SharedCertificate = std::shared_ptr<const tls::Certificate>;

std::string_view text_of(const ASN1_STRING* text) noexcept {
  return {reinterpret_cast<const char*>(ASN1_STRING_get0_data(text)),
          static_cast<std::size_t>(ASN1_STRING_length(text))};
}

std::string subject_of(const X509* certificate) {
  const crypto::Owned<BIO, BIO_free> text(check(BIO_new(BIO_s_mem())));
  X509_NAME_print_ex(text.get(), X509_get_subject_name(certificate), 0,
                     XN_FLAG_RFC2253 & ~ASN1_STRFLGS_ESC_MSB);
  char* data = nullptr;
  const long size = BIO_get_mem_data(text.get(), &data);
  return std::string(std::string_view(data, size));
}

/// A name with a null character is left out, because as a C string it would be another name.
void add_name(std::vector<std::string>& names, std::string_view name) {
  if (name.find('\0') == std::string_view::npos) names.emplace_back(name);
}

void add_address(std::vector<std::string>& addresses, std::string_view bytes) {
  if (bytes.size() != sizeof(in_addr) && bytes.size() != sizeof(in6_addr)) return;
  std::array<char, INET6_ADDRSTRLEN> text{};
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): the family gives the size
  inet_ntop(bytes.size() == sizeof(in_addr) ? AF_INET : AF_INET6, bytes.data(), text.data(), text.size());
  addresses.emplace_back(text.data());
}

tls::Certificate names_of(const X509* certificate) {
  tls::Certificate found{.subject = subject_of(certificate)};
  const crypto::Owned<GENERAL_NAMES, GENERAL_NAMES_free> names(
      static_cast<GENERAL_NAMES*>(X509_get_ext_d2i(certificate, NID_subject_alt_name, nullptr, nullptr)));
  for (int i = 0; i < sk_GENERAL_NAME_num(names.get()); ++i) {
    int kind = 0;
    const auto* value = static_cast<const ASN1_STRING*>(
        GENERAL_NAME_get0_value(sk_GENERAL_NAME_value(names.get(), i), &kind));
    if (kind == GEN_DNS) add_name(found.dns_names, text_of(value));
    if (kind == GEN_EMAIL) add_name(found.emails, text_of(value));
    if (kind == GEN_URI) add_name(found.uris, text_of(value));
    if (kind == GEN_IPADD) add_address(found.ip_addresses, text_of(value));
  }
  return found;
}

}  // namespace

/// The names are read once, and kept with OpenSSL's connection, so that other sessions need no room for them.
SharedCertificate io::TlsSession::peer_certificate() const {
  const X509* peer = SSL_get0_peer_certificate(ssl_.get());
  if (peer == nullptr || SSL_get_verify_result(ssl_.get()) != X509_V_OK) return nullptr;
  static const int slot = SSL_get_ex_new_index(0, nullptr, nullptr, nullptr,
                                               [](void*, void* kept, CRYPTO_EX_DATA*, int, long, void*) {
                                                 delete static_cast<SharedCertificate*>(kept);
                                               });
  if (const void* kept = SSL_get_ex_data(ssl_.get(), slot))
    return *static_cast<const SharedCertificate*>(kept);
  auto made = std::make_unique<SharedCertificate>(std::make_shared<const tls::Certificate>(names_of(peer)));
  check(SSL_set_ex_data(ssl_.get(), slot, made.get()));
  return *made.release();
}

SharedCertificate tls::peer_certificate(const io::TlsLayer& layer) {
  return static_cast<const io::TlsSession&>(layer).peer_certificate();
}

}  // namespace weft
