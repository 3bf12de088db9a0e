#pragma once

#include <openssl/ssl.h>

#include <memory>
#include <vector>

#include <weft/io/credentials.hpp>
#include <weft/io/detail/pem.hpp>

namespace weft::io {

/// What the connections of one `Trust`, or of one load of `Credentials`, share. It is immutable, so any
/// thread may use it.
class TlsContext {
 public:
  /// The context of the latest load. Never waits.
  static std::shared_ptr<const TlsContext> of(const tls::Credentials& credentials);
  /// Waits if the system's roots have yet to be loaded.
  static std::shared_ptr<const TlsContext> of(const tls::Trust& trust);

  /// Both block the thread.
  explicit TlsContext(const tls::ServerOptions& options);
  explicit TlsContext(const tls::TrustOptions& options);

  SSL_CTX* native() const noexcept { return native_.get(); }
  X509_STORE* roots() const noexcept { return SSL_CTX_get_cert_store(native()); }

 private:
  explicit TlsContext(const SSL_METHOD* method);

  void trust(const Certificates& certificates);
  static int choose_certificate(SSL* ssl, void* self) noexcept;

  crypto::Owned<SSL_CTX, SSL_CTX_free> native_;
  std::vector<KeyedChain> chains_;  ///< Only for a server.
};

}  // namespace weft::io
