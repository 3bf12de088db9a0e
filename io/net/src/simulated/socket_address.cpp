#include "simulated/socket_address.hpp"

#include <netinet/in.h>
#include <sys/un.h>

#include <cstring>

namespace weft::io::simulated {
namespace {

constexpr std::size_t ip_words = 4;
constexpr std::uint32_t mapped_prefix = 0xffff;
constexpr std::uint32_t v6_network = 0xfd00'0000;
constexpr std::uint32_t v4_network = 10U << 24;
constexpr std::uint32_t host_bits = 0x00ff'ffff;

template <class Native>
Native read(const sockaddr* native) noexcept {
  Native copy{};
  std::memcpy(&copy, native, sizeof copy);
  return copy;
}

template <class Native>
void write(const Native& value, sockaddr* native, socklen_t* size) noexcept {
  std::memcpy(native, &value, sizeof value);
  *size = sizeof value;
}

}  // namespace

Ip Ip::v4(std::uint32_t bits) noexcept { return {{0, 0, mapped_prefix, bits}}; }

Ip Ip::of_host(std::size_t index, bool is_v4) noexcept {
  const auto number = static_cast<std::uint32_t>(index + 1);
  return is_v4 ? v4(v4_network | number) : Ip{{v6_network, 0, 0, number}};
}

Ip Ip::loopback(bool is_v4) noexcept { return is_v4 ? v4(INADDR_LOOPBACK) : Ip{{0, 0, 0, 1}}; }

bool Ip::is_v4() const noexcept { return words[0] == 0 && words[1] == 0 && words[2] == mapped_prefix; }
bool Ip::is_wildcard() const noexcept { return words[3] == 0 && (is_v4() || *this == Ip{}); }

bool Ip::is_loopback() const noexcept {
  return is_v4() ? words[3] >> 24 == IN_LOOPBACKNET : *this == loopback(false);
}

bool Ip::is_broadcast() const noexcept {
  return is_v4() && (words[3] == INADDR_BROADCAST || words[3] == (v4_network | host_bits) ||
                     words[3] == (INADDR_LOOPBACK | host_bits));
}

bool Ip::covers(const Ip& other) const noexcept {
  return *this == other || (is_wildcard() && (!is_v4() || other.is_v4()));
}

std::optional<std::size_t> Ip::host() const noexcept {
  const std::size_t number = words[3] & host_bits;
  if (number == 0 || *this != of_host(number - 1, is_v4())) return std::nullopt;
  return number - 1;
}

Address Ip::address() const {
  sockaddr_storage storage{};
  socklen_t size = 0;
  auto* const native = reinterpret_cast<sockaddr*>(&storage);
  SocketAddress{.ip = *this}.to_native(is_v4() ? AF_INET : AF_INET6, native, &size);
  return Address(*native);
}

SocketAddress SocketAddress::from_native(const sockaddr* native, socklen_t size) {
  if (native->sa_family == AF_UNIX) {
    constexpr std::size_t start = offsetof(sockaddr_un, sun_path);
    return {.path = std::string(reinterpret_cast<const char*>(native) + start, size - start)};
  }
  if (native->sa_family == AF_INET) {
    const auto v4 = read<sockaddr_in>(native);
    return {.ip = Ip::v4(ntohl(v4.sin_addr.s_addr)), .port = ntohs(v4.sin_port)};
  }
  const auto v6 = read<sockaddr_in6>(native);
  SocketAddress address{.port = ntohs(v6.sin6_port)};
  for (std::size_t i = 0; i < ip_words; ++i) address.ip.words[i] = ntohl(v6.sin6_addr.s6_addr32[i]);
  return address;
}

void SocketAddress::to_native(int family, sockaddr* native, socklen_t* size) const noexcept {
  if (native == nullptr) return;
  if (family == AF_UNIX) return write(sa_family_t{AF_UNIX}, native, size);
  if (family == AF_INET) {
    sockaddr_in v4{};
    v4.sin_family = AF_INET;
    v4.sin_port = htons(port);
    v4.sin_addr.s_addr = htonl(ip.words[3]);
    return write(v4, native, size);
  }
  sockaddr_in6 v6{};
  v6.sin6_family = AF_INET6;
  v6.sin6_port = htons(port);
  for (std::size_t i = 0; i < ip_words; ++i) v6.sin6_addr.s6_addr32[i] = htonl(ip.words[i]);
  write(v6, native, size);
}

}  // namespace weft::io::simulated
