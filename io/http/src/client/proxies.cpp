#include "client/proxies.hpp"

#include <arpa/inet.h>

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <initializer_list>

#include <weft/ext/simulation.hpp>

#include "client/attempt.hpp"
#include "message/field_value.hpp"
#include "message/ip.hpp"

namespace weft::http::client {
namespace {

std::string first_variable(std::initializer_list<const char*> names) {
  if (ext::simulation() != nullptr) return "";  // The machine's proxy is not on the simulated network.
  for (const char* name : names) {
    const char* value =
        std::getenv(name);  // NOLINT(concurrency-mt-unsafe): weft never writes the environment
    if (value != nullptr && *value != '\0') return value;
  }
  return "";
}

/// `network` is an address, or a range such as "10.0.0.0/8".
bool is_within(std::string_view address, std::string_view network) {
  const std::string_view first = cut(network, '/');
  if (address_bytes(first).empty()) return false;
  const Address start(first, 0);
  std::size_t bits = 8 * sizeof(IpBytes);
  std::from_chars(network.begin(), network.end(), bits);
  if (!start.is_v6()) bits += ipv4_prefix;
  return network_of(ip_of(Address(address, 0)), bits) == network_of(ip_of(start), bits);
}

bool is_in_domain(std::string_view host, std::string_view domain) noexcept {
  if (domain.starts_with('.')) domain.remove_prefix(1);
  if (domain.ends_with('.')) domain.remove_suffix(1);
  if (host.ends_with('.')) host.remove_suffix(1);
  return ends_ignoring_case(host, domain) &&
         (host.size() == domain.size() || host[host.size() - domain.size() - 1] == '.');
}

/// `list` has domains, addresses and ranges, or "*", with commas or blanks between them.
bool is_listed(std::string_view host, std::string list) {
  std::ranges::replace(list, ' ', ',');
  const bool is_name = address_bytes(host).empty();
  for (std::string_view rest = list; !rest.empty();) {
    const std::string_view entry = trim(cut(rest, ','));
    if (entry == "*" || (is_name ? is_in_domain(host, entry) : is_within(host, entry))) return true;
  }
  return false;
}

}  // namespace

HostAndPort HostAndPort::of(const Url& url) {
  const auto [host, digits] = split_authority(url.authority());
  HostAndPort place{std::string(host), static_cast<std::uint16_t>(url.secure() ? 443 : 80)};
  std::from_chars(digits.begin(), digits.end(), place.port);
  return place;
}

std::string address_bytes(std::string_view host) {
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  const bool v6 = host.find(':') != std::string_view::npos;
  std::string bytes(v6 ? 16 : 4, '\0');
  return inet_pton(v6 ? AF_INET6 : AF_INET, std::string(host).c_str(), bytes.data()) == 1 ? bytes : "";
}

ProxyServer::ProxyServer(std::string_view url) {
  static constexpr std::array<std::string_view, 6> schemes{"http://",    "https://",  "socks4://",
                                                           "socks4a://", "socks5://", "socks5h://"};
  const auto* const found =
      std::ranges::find_if(schemes, [&](auto start) { return starts_ignoring_case(url, start); });
  if (found != schemes.end()) {
    scheme = static_cast<ProxyScheme>(found - schemes.begin());
    url.remove_prefix(found->size());
  } else if (url.find("://") != std::string_view::npos) {
    throw std::invalid_argument("bad URL: the scheme is not http, https, socks4, socks4a, socks5 or socks5h");
  }
  const Url parsed = "http://" + std::string(url);
  place = HostAndPort::of(parsed);
  if (split_authority(url.substr(0, url.find('/'))).second.empty())
    place.port = scheme == ProxyScheme::https ? 443 : 1080;
  credentials = parsed.credentials();
  if (!credentials.empty())
    authorization_line = "Proxy-Authorization: " + basic_authorization(credentials) + "\r\n";
}

// There is no HTTP_PROXY, because under CGI a request's header sets that.
Proxies::Proxies(const std::optional<std::string>& chosen)
    : for_http_(chosen.value_or(first_variable({"http_proxy", "all_proxy", "ALL_PROXY"}))),
      for_https_(chosen.value_or(first_variable({"https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"}))) {
  if (!chosen) exceptions_ = "localhost,127.0.0.0/8,::1," + first_variable({"no_proxy", "NO_PROXY"});
}

std::string_view Proxies::of(const Url& url) const {
  if (exceptions_ && is_listed(HostAndPort::of(url).host, *exceptions_)) return "";
  return url.secure() ? for_https_ : for_http_;
}

}  // namespace weft::http::client
