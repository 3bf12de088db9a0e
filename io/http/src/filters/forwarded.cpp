// Finding the client behind proxies.
//
// Each proxy adds its own peer to the right of a list, which the client began with whatever it liked. So the
// list is read from the right, and an entry is believed only while whoever added it is trusted. Nothing to
// the left of the client's entry is even parsed, so a stray quote there cannot change the result.
#include "filters/forwarded.hpp"

#include <arpa/inet.h>

#include <charconv>
#include <stdexcept>
#include <vector>

#include "message/field_value.hpp"
#include "message/incoming_request.hpp"
#include "message/ip.hpp"

namespace weft::http {
namespace {

template <class T>
bool parse_number(std::string_view text, T& number) noexcept {
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  return error == std::errc() && end == text.end();
}

std::optional<Address> parse_host(std::string_view text, std::uint16_t port) {
  const std::string host(text);
  sockaddr_in v4{.sin_family = AF_INET, .sin_port = htons(port), .sin_addr{}, .sin_zero{}};
  if (inet_pton(AF_INET, host.c_str(), &v4.sin_addr) == 1) return Address(reinterpret_cast<sockaddr&>(v4));
  sockaddr_in6 v6{
      .sin6_family = AF_INET6, .sin6_port = htons(port), .sin6_flowinfo{}, .sin6_addr{}, .sin6_scope_id{}};
  if (inet_pton(AF_INET6, host.c_str(), &v6.sin6_addr) == 1) return Address(reinterpret_cast<sockaddr&>(v6));
  return std::nullopt;
}

/// "1.2.3.4", "1.2.3.4:80", "::1", "[::1]" or "[::1]:80". A port may be hidden, as in "1.2.3.4:_a".
std::optional<Address> parse_node(std::string_view text) {
  std::uint16_t port = 0;
  const std::size_t colon = text.rfind(':');
  if (colon != std::string_view::npos && (text.find(':') == colon || text.substr(0, colon).ends_with(']'))) {
    const std::string_view digits = text.substr(colon + 1);
    if (!digits.starts_with('_') && !parse_number(digits, port)) return std::nullopt;
    text = text.substr(0, colon);
  }
  if (text.starts_with('[') && text.ends_with(']')) text = text.substr(1, text.size() - 2);
  return parse_host(text, port);
}

/// Removes and returns the last element of a list. A comma between double quotes separates nothing.
std::string_view cut_last_element(std::string_view& list) noexcept {
  std::size_t start = list.size();
  for (bool quoted = false; start > 0 && (quoted || list[start - 1] != ','); --start) {
    if (list[start - 1] == '"' && !(quoted && list.substr(0, start - 1).ends_with('\\'))) quoted = !quoted;
  }
  const std::string_view last = trim(list.substr(start));
  list = list.substr(0, start > 0 ? start - 1 : 0);
  return last;
}

class TrustedNetwork {
 public:
  explicit TrustedNetwork(const std::string& text) {
    std::string_view length = text;
    const std::optional<Address> address = parse_host(text == "unix" ? "0.0.0.0" : cut(length, '/'), 0);
    const std::size_t skipped = address && !address->is_v6() ? ipv4_prefix : 0;
    const std::size_t most = 8 * first_.size() - skipped;
    std::size_t bits = most;
    if (!address || (text.find('/') != std::string::npos && !parse_number(length, bits)) || bits > most)
      throw std::invalid_argument("trusted_proxies: \"" + text + "\" is neither an address nor a network");
    bits_ = skipped + bits;
    first_ = network_of(ip_of(*address), bits_);
  }

  bool contains(const IpBytes& ip) const noexcept { return network_of(ip, bits_) == first_; }

 private:
  IpBytes first_{};
  std::size_t bits_ = 0;
};

class TrustedProxies {
 public:
  explicit TrustedProxies(const ServerOptions& options)
      : networks_(options.trusted_proxies.begin(), options.trusted_proxies.end()),
        header_(options.forwarded_header),
        has_parameters_(equal_ignoring_case(header_, "Forwarded")) {
    if (!is_token(header_)) throw std::invalid_argument("forwarded_header: \"" + header_ + "\" is no token");
  }

  /// Nothing unless the peer is trusted. If an entry names no address, the search ends at the proxy that
  /// added that entry.
  std::optional<Address> client_of(const Request& request) const {
    Address client = request.peer();
    if (!trusts(client)) return std::nullopt;
    std::vector<std::string_view> lists;
    for (const auto [name, value] : request.headers()) {
      if (equal_ignoring_case(name, header_)) lists.push_back(value);
    }
    for (; !lists.empty(); lists.pop_back()) {
      do {
        const std::optional<Address> next = address_in(cut_last_element(lists.back()));
        if (!next) return client;
        client = *next;
        if (!trusts(client)) return client;
      } while (!lists.back().empty());
    }
    return client;
  }

 private:
  bool trusts(const Address& address) const noexcept {
    const IpBytes ip = ip_of(address);
    return std::ranges::any_of(networks_,
                               [&](const TrustedNetwork& network) { return network.contains(ip); });
  }

  std::optional<Address> address_in(std::string_view entry) const {
    if (!has_parameters_) return parse_node(entry);
    return parse_node(find_value_parameter(';' + std::string(entry), "for").value_or(""));
  }

  std::vector<TrustedNetwork> networks_;
  std::string header_;
  bool has_parameters_;
};

}  // namespace

Filter resolve_client_address(const ServerOptions& options) {
  return [proxies = TrustedProxies(options)](Request& request, Next next) {
    if (const std::optional<Address> client = proxies.client_of(request))
      static_cast<IncomingRequest&>(request).set_client_address(*client);
    return next();
  };
}

}  // namespace weft::http
