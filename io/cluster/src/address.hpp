#pragma once

#include <string>
#include <string_view>

namespace weft::cluster::detail {

/// The parts of a broker's address, `[SCHEME://][USER:PASSWORD@ or TOKEN@]HOST[:PORT]`. nats.c would not
/// decode the `%` escapes in the credentials.
struct BrokerAddress {
  explicit BrokerAddress(std::string_view text);

  std::string scheme;  ///< With its `://`, or empty.
  std::string user;
  std::string password;
  std::string token;
  std::string host;  ///< With its port. It is what a log may show.
};

}  // namespace weft::cluster::detail
