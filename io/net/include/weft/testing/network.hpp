// The network between the hosts of a simulation. Link `weft::testing`. Any code in a simulation may call
// these functions, and none waits. Each throws `std::logic_error` outside a simulation, and
// `std::invalid_argument` for an unknown host.
#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>

#include <weft/testing/host.hpp>
#include <weft/time.hpp>

namespace weft::testing {

/// A `Host`, or its name. The simulated function itself runs on "main".
struct HostName {
  // NOLINTBEGIN(google-explicit-constructor)
  HostName(const Host& host) noexcept : text(host.name()) {}
  HostName(const std::string& name) noexcept : text(name) {}
  HostName(const char* name) noexcept : text(name) {}
  // NOLINTEND(google-explicit-constructor)

  std::string_view text;
};

/// One direction of the link between two hosts.
struct LinkOptions {
  Delay latency = std::chrono::microseconds(250);
  /// Each packet takes up to this much longer, as the seed chooses. So datagrams overtake each other.
  Delay jitter = std::chrono::microseconds(100);
  /// In bytes a second, for all connections together.
  std::uint64_t bandwidth = 125'000'000;
  /// The share of packets that are lost, from 0 to 1. TCP sends them again, later each time.
  double loss = 0;
  /// The share of TCP packets at which the connection is reset at both ends, as by a firewall.
  double resets = 0;
};

/// Sets both directions between two hosts, or a host's loopback if they are the same. These three throw
/// `std::invalid_argument` for no bandwidth, for a delay of more than a day, or for a share that is out of
/// range.
void set_link(HostName one, HostName other, const LinkOptions& options);
void set_link_one_way(HostName from, HostName to, const LinkOptions& options);

/// Sets the links between all hosts, and those of hosts still to come. Loopback stays as it is.
void set_all_links(const LinkOptions& options);

/// Drops every packet between two hosts, with those on their way, until `heal`. No sender is told.
void partition(HostName one, HostName other);
void partition_one_way(HostName from, HostName to);

/// Ends the partition of two hosts, in both directions.
void heal(HostName one, HostName other);
void heal_all();

/// The host's IPv4 address, to which its name resolves: "10.0.0.1" for "main", and so on.
std::string address_of(HostName host);

/// Makes `name` resolve to the host too. A name that is given to several hosts has all of their addresses, in
/// that order.
void add_name(HostName host, std::string_view name);

}  // namespace weft::testing
