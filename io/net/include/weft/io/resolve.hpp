#pragma once

#include <cstdint>
#include <string_view>
#include <system_error>
#include <vector>

#include <weft/io/address.hpp>

namespace weft {

/// A name could not be resolved. Its code is one of `getaddrinfo`'s.
struct ResolveError : std::system_error {
  using std::system_error::system_error;

  /// The name may exist, but the resolver could not tell.
  bool temporary() const noexcept;
};

/// Waits for the addresses of `host`, best first and one at least, as the system's resolver gives them. A
/// numeric host, "localhost" and the names below that need no resolver. Throws `ResolveError`, or
/// `std::invalid_argument` for what cannot be a name.
///
/// Cancelling ends the wait at once. A lookup that has begun goes on, on a thread that nothing waits for. Any
/// thread.
std::vector<Address> resolve(std::string_view host, std::uint16_t port);

}  // namespace weft
