#include "tls_timeout.hpp"

#include <openssl/ssl.h>
#include <sys/socket.h>

#include <optional>

namespace weft::cluster::detail {
namespace {

thread_local std::optional<timeval> handshake_limit;

// These options have no effect once the socket no longer blocks.
void limit_handshake(const SSL* ssl, int event, int /*result*/) {
  if (event != SSL_CB_HANDSHAKE_START || !handshake_limit) return;
  for (const int option : {SO_RCVTIMEO, SO_SNDTIMEO}) {
    setsockopt(SSL_get_fd(ssl), SOL_SOCKET, option, &*handshake_limit, sizeof(timeval));
  }
}

void on_new_ssl(void* ssl, void* /*data*/, CRYPTO_EX_DATA* /*all*/, int /*index*/, long /*number*/,
                void* /*pointer*/) {
  if (handshake_limit) SSL_set_info_callback(static_cast<SSL*>(ssl), limit_handshake);
}

}  // namespace

HandshakeTimeout::HandshakeTimeout(std::chrono::milliseconds limit) {
  [[maybe_unused]] static const int index = SSL_get_ex_new_index(0, nullptr, on_new_ssl, nullptr, nullptr);
  handshake_limit = {.tv_sec = limit.count() / 1000, .tv_usec = limit.count() % 1000 * 1000};
}

HandshakeTimeout::~HandshakeTimeout() { handshake_limit.reset(); }

}  // namespace weft::cluster::detail
