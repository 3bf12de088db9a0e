// Connecting to the first of several addresses that answers, after RFC 8305.
#include <algorithm>
#include <chrono>
#include <stdexcept>
#include <vector>

#include <weft/channel.hpp>
#include <weft/io/resolve.hpp>
#include <weft/io/tcp.hpp>
#include <weft/task.hpp>

#include "host.hpp"
#include "socket_calls.hpp"
#include "stream_socket.hpp"

namespace weft::tcp {
namespace {

/// How long an attempt runs alone before the next one starts too.
constexpr std::chrono::milliseconds attempt_delay(250);

/// Alternates IPv4 and IPv6, so that a broken family costs only one attempt delay.
std::vector<Address> alternating(std::span<const Address> addresses) {
  std::vector<Address> order(addresses.begin(), addresses.end());
  for (auto next = order.begin() + 1; next != order.end(); ++next) {
    const auto other =
        std::find_if(next, order.end(), [&](const Address& a) { return a.is_v6() != next[-1].is_v6(); });
    if (other == order.end()) break;
    std::rotate(next, other, other + 1);
  }
  return order;
}

/// Whether `error` says only that this machine cannot use the address's family.
bool is_local(int error) noexcept {
  return error == ENETUNREACH || error == EADDRNOTAVAIL || error == EAFNOSUPPORT;
}

struct Outcome {
  Stream stream;
  int error = 0;
};

Outcome attempt(const Address& address) {
  try {
    return {.stream = connect(address)};
  } catch (const std::system_error& error) {
    return {.stream = {}, .error = error.code().value()};
  }
}

/// `host` is for the error, and may be empty.
Stream race(std::span<const Address> addresses, std::string_view host) {
  const std::vector<Address> order = alternating(addresses);
  const Channel<Future<Outcome>> ended(order.size());
  std::vector<Task<Outcome>> attempts;
  int error = 0;
  for (std::size_t failed = 0; failed < order.size();) {
    if (attempts.size() < order.size()) {
      attempts.push_back(spawn([&address = order[attempts.size()]] { return attempt(address); }));
      attempts.back().on_done([ended](const Future<Outcome>& done) { ended.send(done); });
    }
    try {
      const TimePoint deadline = attempts.size() < order.size() ? now() + attempt_delay : never;
      Outcome outcome = with_deadline(deadline, [&] { return ended.receive().value(); }).take();
      if (outcome.stream.valid()) return std::move(outcome.stream);
      if (error == 0 || is_local(error)) error = outcome.error;
      ++failed;
    } catch (const TimedOut&) {
      continue;
    }
  }
  std::string tried = host.empty() ? "" : std::string(host) + " at ";
  for (const Address& address : order) tried += (&address == order.data() ? "" : ", ") + address.text();
  throw io::os_error(error, "connect to " + tried);
}

}  // namespace

Stream connect(const Address& address) {
  ext::require_loop("connect");
  auto* socket = new io::StreamSocket(io::open_tcp(address), address);
  Stream stream(socket);
  on_home_loop(*socket, &io::StreamSocket::connect);
  return stream;
}

Stream connect(std::span<const Address> addresses) {
  ext::require_loop("connect");
  if (addresses.empty()) throw std::invalid_argument("connect was given no address");
  return race(addresses, "");
}

Stream connect(std::string_view host, std::uint16_t port) {
  ext::require_loop("connect");
  if (const std::optional<Address> numeric = io::parse_numeric(host, port)) return connect(*numeric);
  return race(resolve(host, port), host);
}

}  // namespace weft::tcp
