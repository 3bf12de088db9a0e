#include "client/session.hpp"

#include <weft/io/detail/tls_context.hpp>

#include "client/attempt.hpp"

namespace weft::http::client {

Session::Session(ClientOptions options) : options_(std::move(options)) { check_fields(options_.headers); }

void Session::on_loop(ext::FunctionRef<void()> request) const {
  checkpoint();
  if (ext::current_loop() != nullptr) return request();
  if (!runtime_) throw std::logic_error("an http::Client works off a loop only if it was made on one");
  if (runtime_->call(*origin_, request)) return;
  checkpoint();
  throw RuntimeStopped();
}

void Session::load_trust() {
  trust_loaded_.call([this] { trust_ = io::TlsContext::of(options_.trust); });
}

bool Session::verifies() const noexcept {
  return SSL_CTX_get_verify_mode(trust_->native()) != SSL_VERIFY_NONE;
}

CURLcode Session::on_tls_context(CURL* /*easy*/, void* context, void* self) noexcept {
  auto* theirs = static_cast<SSL_CTX*>(context);
  const io::TlsContext& trust = *static_cast<Session*>(self)->trust_;
  // Not as the context's own store, which libcurl would change under other threads.
  if (SSL_CTX_set1_verify_cert_store(theirs, trust.roots()) != 1) return CURLE_OUT_OF_MEMORY;
  X509* certificate = SSL_CTX_get0_certificate(trust.native());
  if (certificate == nullptr) return CURLE_OK;
  STACK_OF(X509)* issuers = nullptr;
  // NOLINTNEXTLINE(bugprone-multi-level-implicit-pointer-conversion): it is a macro
  SSL_CTX_get0_chain_certs(trust.native(), &issuers);
  const int used =
      SSL_CTX_use_cert_and_key(theirs, certificate, SSL_CTX_get0_privatekey(trust.native()), issuers, 1);
  return used == 1 ? CURLE_OK : CURLE_SSL_CERTPROBLEM;
}

}  // namespace weft::http::client
