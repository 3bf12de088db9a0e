#include "simulated/network.hpp"

#include <algorithm>

namespace weft::io::simulated {
namespace {

using std::chrono::nanoseconds;

constexpr testing::LinkOptions instant{
    .latency = nanoseconds(0), .jitter = nanoseconds(0), .bandwidth = UINT64_MAX};

std::string canonical(std::string_view name) {
  if (name.ends_with('.')) name.remove_suffix(1);
  std::string lower(name);
  for (char& c : lower) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  return lower;
}

/// Some faults show only if data comes in fragments, and others only if it comes together.
std::uint64_t choose_short_odds(ext::Simulation& simulation) {
  constexpr std::array<std::uint64_t, 4> odds{0, 32, 8, 2};
  return simulation.chaos() ? odds[simulation.choose(odds.size())] : 0;
}

}  // namespace

Network::Network() : short_odds_(choose_short_odds(simulation_)), local_link_{.options = instant} {}

const Host* Network::route(const Host& from, const Ip& ip) const noexcept {
  if (ip.is_loopback() || ip.is_wildcard()) return &from;
  const std::optional<std::size_t> index = ip.host();
  return index && *index < simulation_.host_count() ? &simulation_.host_at(*index) : nullptr;
}

std::vector<const Host*> Network::hosts_named(std::string_view name) const {
  const std::string wanted = canonical(name);
  std::vector<const Host*> hosts;
  for (std::size_t index = 0; index < simulation_.host_count(); ++index) {
    if (canonical(simulation_.host_at(index).name) == wanted) hosts.push_back(&simulation_.host_at(index));
  }
  for (auto [entry, end] = names_.equal_range(wanted); entry != end; ++entry) {
    if (std::ranges::count(hosts, entry->second) == 0) hosts.push_back(entry->second);
  }
  return hosts;
}

void Network::add_name(const Host& host, std::string_view name) { names_.emplace(canonical(name), &host); }

NetworkLink& Network::link(const Host& from, const Host& to) {
  const NetworkLink fresh{.options = &from == &to ? instant : usual_link_};
  return links_.try_emplace({from.index, to.index}, fresh).first->second;
}

void Network::change_link(const Host& from, const Host& to, ext::FunctionRef<void(NetworkLink&)> change) {
  change(link(from, to));
  announce_change();
}

void Network::set_all_links(const testing::LinkOptions& options) {
  usual_link_ = options;
  for (auto& [hosts, link] : links_) {
    if (hosts.first != hosts.second) link.options = options;
  }
  announce_change();
}

void Network::heal_all() {
  for (auto& [hosts, link] : links_) link.partitioned = false;
}

void Network::announce_change() {
  for (NetworkObserver& observer : observers_) observer.on_link_changed();
  settle();
}

void Network::on_crash(const Host& host) noexcept {
  for (NetworkObserver& observer : observers_) observer.on_crash(host);
  settle();
}

Trip Network::transmit(NetworkLink& link, std::size_t size) {
  const testing::LinkOptions& options = link.options;
  link.busy_until = std::max(link.busy_until, now()) + nanoseconds(size * std::nano::den / options.bandwidth);
  const std::uint64_t jitter = options.jitter.length().count();
  const nanoseconds extra(jitter > 0 ? simulation_.choose(jitter + 1) : 0);
  return {.departure = link.busy_until, .arrival = link.busy_until + options.latency.length() + extra};
}

bool Network::draw(double share) {
  constexpr std::uint64_t steps = std::uint64_t{1} << 32;
  return share > 0 && static_cast<double>(simulation_.choose(steps)) < share * steps;
}

std::size_t Network::shorten(std::size_t count) {
  if (short_odds_ == 0 || simulation_.choose(short_odds_) != 0) return count;
  // A few bytes as often as any number, since heads and lengths are where a parser can trip.
  constexpr std::size_t few = 8;
  return 1 + simulation_.choose(simulation_.choose(2) == 0 ? std::min(count, few) : count);
}

void Network::at(TimePoint when, std::function<void()> event) {
  if (when <= now()) return due_.push_back(std::move(event));
  simulation_.schedule(when, [this, event = std::move(event)] {
    event();
    settle();
  });
}

void Network::settle() {
  for (; !due_.empty(); due_.pop_front()) due_.front()();
}

}  // namespace weft::io::simulated
