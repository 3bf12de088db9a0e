#include <arpa/inet.h>
#include <netdb.h>
#include <netinet/in.h>

#include <algorithm>
#include <charconv>
#include <cstddef>
#include <cstring>
#include <memory>
#include <span>
#include <stdexcept>

#include <weft/io/address.hpp>

#include "host.hpp"

namespace weft {
namespace {

static_assert(offsetof(sockaddr_in, sin_port) == offsetof(sockaddr_in6, sin6_port));

unsigned size_of(sa_family_t family) noexcept {
  return family == AF_INET6 ? sizeof(sockaddr_in6) : sizeof(sockaddr_in);
}

/// Rules out the old forms of IPv4 that `getaddrinfo` takes, in which "0" is every address and "010" is 8.
bool has_usual_form(const std::string& host) noexcept {
  in_addr unused{};
  if (host.find('\0') != std::string::npos) return false;
  return host.find(':') != std::string::npos || inet_pton(AF_INET, host.c_str(), &unused) == 1;
}

Address parse(std::string_view host, std::uint16_t port) {
  if (const std::optional<Address> address =
          io::parse_numeric(io::is_localhost(host) ? "127.0.0.1" : host, port))
    return *address;
  throw std::invalid_argument('"' + std::string(host) + "\" is not a numeric IPv4 or IPv6 address");
}

}  // namespace

std::optional<Address> io::parse_numeric(std::string_view host, std::uint16_t port) {
  const bool bracketed = host.starts_with('[') && host.ends_with(']');
  const std::string text(bracketed ? host.substr(1, host.size() - 2) : host);
  addrinfo hints{};
  hints.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV;
  hints.ai_socktype = SOCK_STREAM;
  addrinfo* found = nullptr;
  if (!has_usual_form(text) || getaddrinfo(text.c_str(), std::to_string(port).c_str(), &hints, &found) != 0)
    return std::nullopt;
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owned(found, &freeaddrinfo);
  return Address(*found->ai_addr);
}

bool io::is_localhost(std::string_view host) noexcept {
  const auto lower = [](char c) { return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c; };
  if (host.ends_with('.')) host.remove_suffix(1);
  return std::ranges::equal(host.substr(host.rfind('.') + 1), std::string_view("localhost"), {}, lower);
}

Address::Address(std::string_view host, std::uint16_t port) : Address(parse(host, port)) {}

Address::Address(const sockaddr& native) {
  static_assert(sizeof native_ == sizeof(sockaddr_in6));
  if (native.sa_family != AF_INET && native.sa_family != AF_INET6) {
    throw std::invalid_argument("address family " + std::to_string(native.sa_family) +
                                " is not IPv4 or IPv6");
  }
  std::memcpy(native_.data(), &native, size_of(native.sa_family));
}

std::string Address::host() const {
  std::array<char, NI_MAXHOST> host;
  if (!is_v6()) {  // `getnameinfo` formats with `sprintf`, which is slow.
    char* end = host.data();
    for (const unsigned char byte :
         std::span(native_).subspan(offsetof(sockaddr_in, sin_addr), sizeof(in_addr))) {
      end = std::to_chars(end, end + 3, byte).ptr;
      *end++ = '.';
    }
    return {host.data(), end - 1};
  }
  host[0] = '\0';
  getnameinfo(native(), native_size(), host.data(), host.size(), nullptr, 0, NI_NUMERICHOST);
  return host.data();
}

std::uint16_t Address::port() const noexcept {
  in_port_t port = 0;
  std::memcpy(&port, &native_[offsetof(sockaddr_in, sin_port)], sizeof port);
  return ntohs(port);
}

bool Address::is_v6() const noexcept { return native()->sa_family == AF_INET6; }

std::string Address::text() const {
  return (is_v6() ? '[' + host() + "]:" : host() + ':') + std::to_string(port());
}

const sockaddr* Address::native() const noexcept { return reinterpret_cast<const sockaddr*>(native_.data()); }

unsigned Address::native_size() const noexcept { return size_of(native()->sa_family); }

}  // namespace weft
