#include "replay.hpp"

#include <array>
#include <cstddef>

#include <weft/ext/simulation.hpp>
#include <weft/io/detail/openssl.hpp>

namespace weft::io {
namespace {

constexpr std::size_t block = 2048;

std::size_t padding_of(std::size_t size) noexcept { return (block - size % block) % block; }

/// A client sends its ticket in clear text, where records have no padding.
int pad_ticket(SSL* ssl, void* /*unused*/) noexcept {
  if (ext::simulation() == nullptr) return 1;
  // From this size on, DER spends the same number of bytes on the lengths.
  constexpr std::size_t least = 256;
  static constexpr std::array<char, least + block> zeros{};
  SSL_SESSION* const session = SSL_get_session(ssl);
  if (SSL_SESSION_set1_ticket_appdata(session, zeros.data(), least) != 1) return 0;
  return SSL_SESSION_set1_ticket_appdata(session, zeros.data(),
                                         least + padding_of(i2d_SSL_SESSION(session, nullptr)));
}

}  // namespace

void pad_handshake_in_simulation(SSL* ssl) {
  if (ext::simulation() == nullptr) return;
  crypto::check(SSL_set_record_padding_callback(ssl, [](SSL*, int type, std::size_t size, void*) {
    return type == SSL3_RT_HANDSHAKE ? padding_of(size) : 0;
  }));
}

void pad_tickets_in_simulations(SSL_CTX* context) {
  crypto::check(SSL_CTX_set_session_ticket_cb(context, &pad_ticket, nullptr, nullptr));
}

}  // namespace weft::io
