// What makes TLS replay in a simulation.
//
// OpenSSL keeps its own randomness and its own clock, so the bytes on the wire differ from run to run.
// Nothing in weft depends on them, but much depends on their number, and signatures, new certificates and
// session tickets vary in length by a few bytes. So in a simulation these are padded, in ways that the
// protocol provides.
#pragma once

#include <openssl/ssl.h>

namespace weft::io {

void pad_handshake_in_simulation(SSL* ssl);

/// The context may be made outside a simulation, and be used in any number of them.
void pad_tickets_in_simulations(SSL_CTX* context);

}  // namespace weft::io
