#include <arpa/inet.h>
#include <netdb.h>

#include <algorithm>
#include <stdexcept>
#include <string>

#include <weft/io/resolve.hpp>
#include <weft/waiter.hpp>

#include "host.hpp"
#include "poll/network_stack.hpp"
#include "resolver.hpp"

namespace weft {
namespace {

struct ResolverCategory final : std::error_category {
  const char* name() const noexcept override { return "resolver"; }
  std::string message(int status) const override { return gai_strerror(status); }
};

void check_name(const std::string& host) {
  constexpr std::size_t longest = 254;
  const auto is_foreign = [](unsigned char c) { return c <= ' ' || c == ':' || c == '/' || c == '['; };
  // `getaddrinfo` would take the old forms of IPv4, in which "0" is every address and "010" is 8.
  in_addr unused{};
  if (host.empty() || host.size() > longest || std::ranges::any_of(host, is_foreign) ||
      inet_aton(host.c_str(), &unused) != 0) {
    throw std::invalid_argument('"' + host.substr(0, std::min(longest, host.find('\0'))) +
                                "\" is neither a host name nor a numeric IPv4 or IPv6 address");
  }
}

}  // namespace

bool ResolveError::temporary() const noexcept {
  return code().value() != EAI_NONAME && code().value() != EAI_NODATA;
}

std::vector<Address> resolve(std::string_view host, std::uint16_t port) {
  checkpoint();
  if (const std::optional<Address> numeric = io::parse_numeric(host, port)) return {*numeric};
  const std::string name(host);
  check_name(name);
  if (io::is_localhost(name)) return {Address("127.0.0.1", port), Address("::1", port)};
  io::LookupResult answer = io::network_stack().look_up(name);
  if (answer.status != 0) {
    static const auto& category = *new ResolverCategory;  // A name may be resolved during exit.
    const std::string reason =
        answer.status == EAI_SYSTEM ? ": " + std::system_category().message(answer.system_error) : "";
    throw ResolveError(answer.status, category, "resolve " + name + reason);
  }
  for (Address& address : answer.addresses) address = Address(address.host(), port);
  return std::move(answer.addresses);
}

}  // namespace weft
