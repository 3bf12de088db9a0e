#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

struct sockaddr;

namespace weft {

/// An IPv4 or IPv6 address and a port. Any thread; nothing here waits.
class Address {
 public:
  /// `host` is numeric, as "127.0.0.1", "::1" and "[::1]" are, or "localhost" for the first of them. Throws
  /// `std::invalid_argument` otherwise.
  Address(std::string_view host, std::uint16_t port);

  /// From a `sockaddr_in` or a `sockaddr_in6`. Throws `std::invalid_argument` for another family.
  explicit Address(const sockaddr& native);

  std::string host() const;
  std::uint16_t port() const noexcept;
  bool is_v6() const noexcept;

  /// "127.0.0.1:80" or "[::1]:80".
  std::string text() const;

  /// For system calls.
  const sockaddr* native() const noexcept;
  unsigned native_size() const noexcept;

  bool operator==(const Address&) const = default;

 private:
  alignas(std::uint32_t) std::array<unsigned char, 28> native_{};
};

}  // namespace weft
