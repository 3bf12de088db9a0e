// The functions by which a test controls the network.
#include <stdexcept>

#include <weft/io/address.hpp>
#include <weft/testing/network.hpp>

#include "simulated/network.hpp"

namespace weft::testing {
namespace {

using io::simulated::Network;
using io::simulated::NetworkLink;

ext::Simulation& current_simulation() {
  if (ext::simulation() == nullptr) throw std::logic_error("the simulated network needs a simulation");
  return *ext::simulation();
}

Network& network() { return current_simulation().state<Network>(); }

const ext::SimulatedHost& find(HostName name) {
  const ext::Simulation& simulation = current_simulation();
  for (std::size_t index = 0; index < simulation.host_count(); ++index) {
    if (simulation.host_at(index).name == name.text) return simulation.host_at(index);
  }
  throw std::invalid_argument("the simulation has no host named \"" + std::string(name.text) + '"');
}

void check(const LinkOptions& options) {
  const auto is_share = [](double share) { return share >= 0 && share <= 1; };
  if (!is_share(options.loss) || !is_share(options.resets))
    throw std::invalid_argument("a link's loss and resets are shares, from 0 to 1");
  if (options.bandwidth == 0) throw std::invalid_argument("a link's bandwidth must be above zero");
  if (std::max(options.latency.length(), options.jitter.length()) > std::chrono::days(1))
    throw std::invalid_argument("a link's latency and jitter are at most a day");
}

void set_partitioned(HostName from, HostName to, bool partitioned) {
  network().change_link(find(from), find(to), [&](NetworkLink& link) { link.partitioned = partitioned; });
}

void record_about(HostName host, const char* what, HostName other) {
  current_simulation().record(find(host), what + std::string(other.text));
}

}  // namespace

void set_link(HostName one, HostName other, const LinkOptions& options) {
  set_link_one_way(one, other, options);
  set_link_one_way(other, one, options);
}

void set_link_one_way(HostName from, HostName to, const LinkOptions& options) {
  check(options);
  network().change_link(find(from), find(to), [&](NetworkLink& link) { link.options = options; });
}

void set_all_links(const LinkOptions& options) {
  check(options);
  network().set_all_links(options);
}

void partition(HostName one, HostName other) {
  set_partitioned(one, other, true);
  set_partitioned(other, one, true);
  record_about(one, "is partitioned from ", other);
}

void partition_one_way(HostName from, HostName to) {
  set_partitioned(from, to, true);
  record_about(from, "can no longer send to ", to);
}

void heal(HostName one, HostName other) {
  set_partitioned(one, other, false);
  set_partitioned(other, one, false);
  record_about(one, "is no longer partitioned from ", other);
}

void heal_all() {
  network().heal_all();
  current_simulation().record(current_simulation().host(), "heals all partitions");
}

std::string address_of(HostName host) {
  return io::simulated::Ip::of_host(find(host).index, true).address().host();
}

void add_name(HostName host, std::string_view name) { network().add_name(find(host), name); }

}  // namespace weft::testing
