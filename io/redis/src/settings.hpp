#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include <weft/redis/client.hpp>

namespace weft::redis::detail {

/// Where the server is, and how to log in.
struct Settings {
  /// Throws `std::invalid_argument`, whose text does not repeat the URL with its password.
  Settings(std::string_view url, Options its_options);

  Options options;
  bool secure = false;
  std::string host;
  std::uint16_t port = 6379;
  std::string path;  ///< Of a Unix socket, in place of a host.
  std::string user;
  std::string password;
  unsigned database = 0;
};

}  // namespace weft::redis::detail
