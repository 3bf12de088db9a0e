#include <openssl/err.h>
#include <openssl/x509v3.h>

#include <atomic>
#include <mutex>
#include <ranges>

#include <weft/ext/simulation.hpp>
#include <weft/io/detail/tls_context.hpp>
#include <weft/offload.hpp>

#include "replay.hpp"
#include "session.hpp"

namespace weft::io {
namespace {

using crypto::check;
using crypto::take_openssl_reason;

/// Loaded once, because that takes tens of milliseconds, and never freed, because loops may connect during
/// exit. It blocks.
X509_STORE* system_roots() {
  static X509_STORE* const store = [] {
    crypto::Owned<X509_STORE, X509_STORE_free> loaded(check(X509_STORE_new()));
    check(X509_STORE_set_default_paths(loaded.get()));
    return loaded.release();
  }();
  return store;
}

bool use(SSL* ssl, const KeyedChain& chain) noexcept {
  return SSL_use_cert_and_key(ssl, chain.leaf.get(), chain.key.get(), chain.issuers.get(), 1) == 1;
}

[[noreturn]] void refuse(const KeyedChain& chain) {
  throw tls::Error(tls::Cause::bad_pem,
                   "the certificate in " + chain.origin + " cannot be used: " + take_openssl_reason());
}

}  // namespace

TlsContext::TlsContext(const SSL_METHOD* method) : native_(check(SSL_CTX_new(method))) {
  // The system's configuration may ask for more.
  if (SSL_CTX_get_min_proto_version(native()) < TLS1_2_VERSION)
    SSL_CTX_set_min_proto_version(native(), TLS1_2_VERSION);
  check(SSL_CTX_set_cipher_list(native(), "ECDHE+AES128+AESGCM:ECDHE+AESGCM:ECDHE+CHACHA20"));
  check(SSL_CTX_set_ciphersuites(
      native(), "TLS_AES_128_GCM_SHA256:TLS_AES_256_GCM_SHA384:TLS_CHACHA20_POLY1305_SHA256"));
  SSL_CTX_set_options(native(),
                      SSL_OP_NO_RENEGOTIATION | SSL_OP_CIPHER_SERVER_PREFERENCE | SSL_OP_PRIORITIZE_CHACHA);
  SSL_CTX_set_mode(native(), SSL_MODE_RELEASE_BUFFERS | SSL_MODE_NO_AUTO_CHAIN);
  // Sessions are resumed by tickets, which need no lock and no memory here.
  SSL_CTX_set_session_cache_mode(native(), SSL_SESS_CACHE_OFF);
}

TlsContext::TlsContext(const tls::ServerOptions& options) : TlsContext(TLS_server_method()) {
  if (options.certificates.empty()) throw std::invalid_argument("tls::Credentials need a certificate");
  const crypto::Owned<SSL, SSL_free> trial(check(SSL_new(native())));
  for (const tls::Identity& identity : options.certificates) {
    if (!use(trial.get(), chains_.emplace_back(identity))) refuse(chains_.back());
  }
  SSL_CTX_set_cert_cb(native(), &choose_certificate, this);
  SSL_CTX_set_alpn_select_cb(native(), &TlsSession::choose_protocol, nullptr);
  SSL_CTX_set_num_tickets(native(), 1);
  pad_tickets_in_simulations(native());
  check(SSL_CTX_set_session_id_context(native(), crypto::raw("weft"), 4));
  if (!options.client_roots) return;
  const Certificates issuers = read_certificates(*options.client_roots);
  trust(issuers);
  for (int i = 0; i < sk_X509_num(issuers.get()); ++i)
    check(SSL_CTX_add_client_CA(native(), sk_X509_value(issuers.get(), i)));
  const int demand = options.require_client_certificate ? SSL_VERIFY_FAIL_IF_NO_PEER_CERT : 0;
  SSL_CTX_set_verify(native(), SSL_VERIFY_PEER | demand, nullptr);
}

TlsContext::TlsContext(const tls::TrustOptions& options) : TlsContext(TLS_client_method()) {
  SSL_CTX_set_verify(native(), options.verify ? SSL_VERIFY_PEER : SSL_VERIFY_NONE, nullptr);
  SSL_CTX_set_session_cache_mode(native(), SSL_SESS_CACHE_CLIENT | SSL_SESS_CACHE_NO_INTERNAL);
  SSL_CTX_sess_set_new_cb(native(), &TlsSession::save_session);
  if (options.roots) {
    trust(read_certificates(*options.roots));
  } else if (options.verify) {
    SSL_CTX_set1_cert_store(native(), system_roots());
  }
  if (!options.identity) return;
  const KeyedChain own(*options.identity);
  if (SSL_CTX_use_cert_and_key(native(), own.leaf.get(), own.key.get(), own.issuers.get(), 1) != 1)
    refuse(own);
}

void TlsContext::trust(const Certificates& certificates) {
  // A certificate that the user gives as a root is trusted even if it is not self-signed.
  X509_STORE_set_flags(roots(), X509_V_FLAG_PARTIAL_CHAIN);
  for (int i = 0; i < sk_X509_num(certificates.get()); ++i)
    check(X509_STORE_add_cert(roots(), sk_X509_value(certificates.get(), i)));
}

int TlsContext::choose_certificate(SSL* ssl, void* self) noexcept {
  const std::vector<KeyedChain>& chains = static_cast<const TlsContext*>(self)->chains_;
  const char* name = SSL_get_servername(ssl, TLSEXT_NAMETYPE_host_name);
  if (name != nullptr && chains.size() > 1) {
    for (const unsigned flags : {X509_CHECK_FLAG_NO_WILDCARDS, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS}) {
      // OpenSSL keeps the last certificate for each key type, and picks a type that the client supports.
      bool found = false;
      for (const KeyedChain& chain : std::views::reverse(chains)) {
        if (X509_check_host(chain.leaf.get(), name, 0, flags, nullptr) == 1 && use(ssl, chain)) found = true;
      }
      if (found) return 1;
    }
  }
  return use(ssl, chains.front()) ? 1 : 0;
}

}  // namespace weft::io

namespace weft {

struct tls::Credentials::State {
  explicit State(ServerOptions its_options) : options(std::move(its_options)) {}

  const ServerOptions options;
  std::mutex loading;  ///< So that an older load never replaces a newer one. Pool threads only.
  std::mutex mutex;
  std::shared_ptr<const io::TlsContext> latest;  ///< Under `mutex`.
};

tls::Credentials::Credentials(ServerOptions options) : state_(std::make_shared<State>(std::move(options))) {
  reload();
}

void tls::Credentials::reload() const {
  blocking([&state = *state_] {
    const std::lock_guard turn(state.loading);
    auto loaded = std::make_shared<const io::TlsContext>(state.options);
    const std::lock_guard lock(state.mutex);
    state.latest.swap(loaded);
  });
}

tls::Trust::Trust(const TrustOptions& options)
    : context_(blocking([&] { return std::make_shared<const io::TlsContext>(options); })) {}

std::shared_ptr<const io::TlsContext> io::TlsContext::of(const tls::Credentials& credentials) {
  const std::lock_guard lock(credentials.state_->mutex);
  return credentials.state_->latest;
}

std::shared_ptr<const io::TlsContext> io::TlsContext::of(const tls::Trust& trust) {
  if (trust.context_) return trust.context_;
  static const auto usual = [] {
    // Never destroyed, as the roots are not.
    static const auto& context = *new auto(std::make_shared<const TlsContext>(tls::TrustOptions{}));
    return context;
  };
  // It publishes nothing: the initialization of `context` does.
  static std::atomic<bool> loaded{false};
  // A simulation must take the same steps whatever has run before it.
  if (!loaded.load(std::memory_order_relaxed) || ext::simulation() != nullptr) {
    blocking(usual);
    loaded.store(true, std::memory_order_relaxed);
  }
  return usual();
}

}  // namespace weft
