#pragma once

#include <string>
#include <string_view>

namespace weft::cluster::detail {

/// A broker's address, `[SCHEME://][USER:PASSWORD@ or TOKEN@]HOST[:PORT]`, taken apart. nats.c would leave
/// the
/// `%` escapes in the credentials.
struct BrokerAddress {
  explicit BrokerAddress(std::string_view text);

  std::string scheme;  ///< With its `://`, or empty.
  std::string user;
  std::string password;
  std::string token;
  std::string host;  ///< With its port. It is what a log may show.
};

}  // namespace weft::cluster::detail
