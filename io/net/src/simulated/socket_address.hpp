#pragma once

#include <sys/socket.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

#include <weft/io/address.hpp>

namespace weft::io::simulated {

/// An IPv6 address, or an IPv4 address that is mapped into one. Host number `n`, from 0, has the addresses
/// 10.0.0.0 and fd00:: plus `n + 1`.
struct Ip {
  static Ip v4(std::uint32_t bits) noexcept;
  static Ip of_host(std::size_t index, bool is_v4) noexcept;
  static Ip loopback(bool is_v4) noexcept;

  bool is_v4() const noexcept;
  bool is_wildcard() const noexcept;
  bool is_loopback() const noexcept;
  bool is_broadcast() const noexcept;

  /// Whether a socket that is bound to this address gets what is sent to `other`.
  bool covers(const Ip& other) const noexcept;

  /// The number of the host that would have this address.
  std::optional<std::size_t> host() const noexcept;

  /// With port 0.
  Address address() const;

  bool operator==(const Ip&) const = default;

  std::array<std::uint32_t, 4> words{};  ///< In the machine's byte order.
};

/// The address of a socket: an IP address and a port, or the path of a Unix socket.
struct SocketAddress {
  static SocketAddress from_native(const sockaddr* native, socklen_t size);

  /// As a socket of `family` reports it. `native` may be null, and else has room for any family.
  void to_native(int family, sockaddr* native, socklen_t* size) const noexcept;

  /// With "@" for the null byte of an abstract name.
  std::string path_text() const { return path.starts_with('\0') ? '@' + path.substr(1) : path; }

  bool operator==(const SocketAddress&) const = default;

  Ip ip{};
  std::uint16_t port = 0;
  std::string path{};
};

}  // namespace weft::io::simulated
