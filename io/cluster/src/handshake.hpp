// nats.c shakes hands for TLS on a blocking socket with no deadline, and shows neither the socket nor its
// `SSL` until that is over. But OpenSSL tells of each `SSL` that is made, and of the start of its handshake.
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
