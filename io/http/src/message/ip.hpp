#pragma once

#include <netinet/in.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include <weft/io/address.hpp>

namespace weft::http {

/// An IPv6 address, or an IPv4 address in the form "::ffff:1.2.3.4", which is also how a socket for both
/// families reports it.
using IpBytes = std::array<std::uint8_t, 16>;

/// How many bits come before an IPv4 address in that form.
inline constexpr std::size_t ipv4_prefix = 96;
inline constexpr IpBytes ipv4_network{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff};

inline IpBytes ip_of(const Address& address) noexcept {
  const auto* native = reinterpret_cast<const char*>(address.native());
  IpBytes ip = ipv4_network;
  if (address.is_v6()) {
    std::memcpy(ip.data(), native + offsetof(sockaddr_in6, sin6_addr), sizeof(in6_addr));
  } else {
    std::memcpy(&ip[ipv4_prefix / 8], native + offsetof(sockaddr_in, sin_addr), sizeof(in_addr));
  }
  return ip;
}

/// `ip` with zeros after its first `bits`.
inline IpBytes network_of(IpBytes ip, std::size_t bits) noexcept {
  for (std::uint8_t& byte : ip) {
    if (bits < 8) byte &= static_cast<std::uint8_t>(0xff00 >> bits);
    bits -= bits < 8 ? bits : 8;
  }
  return ip;
}

}  // namespace weft::http
