// nats.c does the TLS handshake on a blocking socket with no deadline, and exposes neither the socket nor its
// `SSL` until that is over. But OpenSSL has callbacks for each new `SSL` and for the start of its handshake,
// and the second can set a timeout on the socket.
#pragma once

#include <chrono>

namespace weft::cluster::detail {

/// While it lives, a TLS handshake on this thread fails if its peer is silent for that long.
class HandshakeTimeout {
 public:
  explicit HandshakeTimeout(std::chrono::milliseconds limit);
  HandshakeTimeout(const HandshakeTimeout&) = delete;
  ~HandshakeTimeout();
};

}  // namespace weft::cluster::detail
