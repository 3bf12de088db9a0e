#pragma once

#include <string>

#include <weft/io/ed25519.hpp>

namespace weft::cluster::detail {

/// What a ".creds" file holds. nats.c can read one itself, but Debian 12's refuses every seed.
struct NatsCredentials {
  /// Blocks. Throws `std::system_error` or `ConnectFailed`.
  static NatsCredentials read(const std::string& path);

  std::string jwt;
  SigningKey key;
};

}  // namespace weft::cluster::detail
