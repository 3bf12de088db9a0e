#pragma once

#include <string>
#include <vector>

#include <weft/io/address.hpp>

namespace weft::io {

/// What `getaddrinfo` has said. The ports are zero.
struct LookupResult {
  std::vector<Address> addresses;
  int status = 0;
  int system_error = 0;  ///< The `errno` that goes with `EAI_SYSTEM`.
};

/// Waits for the system's resolver. Any thread.
LookupResult look_up(const std::string& name);

}  // namespace weft::io
