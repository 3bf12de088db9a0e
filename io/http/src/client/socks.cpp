// SOCKS 4 and 4a, and SOCKS 5 (RFC 1928) with its passwords (RFC 1929).
#include "client/socks.hpp"

#include <algorithm>

#include <weft/io/resolve.hpp>

#include "client/dialer.hpp"
#include "message/field_value.hpp"

namespace weft::http::client {
namespace {

using namespace std::string_literals;

[[noreturn]] void refuse(const std::string& why) {
  throw DialError(Cause::connect, "the SOCKS proxy " + why);
}

Bytes receive(const ByteStream& stream, std::size_t size) {
  Bytes bytes = stream.read_exactly(size);
  if (bytes.size() < size) refuse("has closed the connection");
  return bytes;
}

/// Returns the second byte of the answer, which holds the outcome in every step of both versions.
int ask(const ByteStream& stream, const std::string& question) {
  stream.write(question);
  stream.flush();
  return static_cast<unsigned char>(receive(stream, 2).view()[1]);
}

std::string with_length(std::string_view text) {
  if (text.size() > 255) refuse("takes no name or password of more than 255 bytes");
  return static_cast<char>(text.size()) + std::string(text);
}

std::string port_bytes(std::uint16_t port) { return {static_cast<char>(port >> 8), static_cast<char>(port)}; }

/// The 4 or 16 bytes of the server's address, or nothing if the proxy is to resolve the name.
std::string address_of(const HostAndPort& server, ProxyScheme scheme) {
  if (scheme == ProxyScheme::socks4a || scheme == ProxyScheme::socks5h) return address_bytes(server.host);
  const std::vector<Address> addresses = resolve(server.host, server.port);
  const auto v4 = std::ranges::find(addresses, false, &Address::is_v6);
  return address_bytes((v4 != addresses.end() ? *v4 : addresses.front()).host());
}

}  // namespace

void open_socks_tunnel(const ByteStream& stream, const ProxyServer& proxy, const HostAndPort& server) {
  const std::string address = address_of(server, proxy.scheme);
  std::string_view credentials = proxy.credentials;
  const std::string user = percent_decode(cut(credentials, ':'), '+');
  const auto check = [](int outcome, int success) {
    if (outcome != success) refuse("has refused with code " + std::to_string(outcome));
  };

  if (proxy.scheme == ProxyScheme::socks4 || proxy.scheme == ProxyScheme::socks4a) {
    if (address.size() == 16) refuse("of version 4 cannot reach an IPv6 address");
    const std::string rest = address.empty() ? "\0\0\0\1"s + user + '\0' + server.host : address + user;
    check(ask(stream, "\4\1" + port_bytes(server.port) + rest + '\0'), 90);
    receive(stream, 6);
    return;
  }

  const int method = ask(stream, proxy.credentials.empty() ? "\5\1\0"s : "\5\2\0\2"s);
  if (method != 0 && (method != 2 || ask(stream, '\1' + with_length(user) +
                                                     with_length(percent_decode(credentials, '+'))) != 0))
    refuse("wants another user or password");
  const std::string target =
      address.empty() ? '\3' + with_length(server.host) : (address.size() == 4 ? '\1' : '\4') + address;
  check(ask(stream, "\5\1\0"s + target + port_bytes(server.port)), 0);
  // The rest is the proxy's own address and port. A name starts with its length.
  const Bytes start = receive(stream, 3);
  const char type = start.view()[1];
  receive(stream, 2 + (type == 1 ? 3 : type == 4 ? 15 : static_cast<unsigned char>(start.view()[2])));
}

}  // namespace weft::http::client
