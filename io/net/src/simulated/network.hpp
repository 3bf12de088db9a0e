// The simulated network: hosts, and the links between them.
//
// It lies where the kernel would. `stack.cpp` takes the system calls, `socket.hpp` is what a descriptor
// stands for, `endpoint.hpp` is TCP, and `reactor.cpp` is the poller. Everything above those is the code that
// ships.
//
// A packet is an event at the time of its arrival, and only then is its fate decided. So a partition or a
// crash also takes the packets that are on their way. A packet that takes no time, as on loopback, arrives
// before the system call that sent it returns, as on Linux.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include <weft/ext/function_ref.hpp>
#include <weft/ext/list.hpp>
#include <weft/ext/simulation.hpp>
#include <weft/testing/network.hpp>

#include "simulated/socket_address.hpp"

namespace weft::io::simulated {

using Host = ext::SimulatedHost;

/// One direction between two hosts.
struct NetworkLink {
  /// Whether any packet can pass.
  bool works() const noexcept { return !partitioned && options.loss < 1; }

  testing::LinkOptions options;
  bool partitioned = false;
  TimePoint busy_until{};  ///< With the packets that it has been given.
};

/// When a packet has left its host, and when it reaches the other.
struct Trip {
  TimePoint departure;
  TimePoint arrival;
};

/// Is told what happens to the network while it lives.
class NetworkObserver : public ext::Link<NetworkObserver> {
 public:
  virtual void on_crash(const Host& host) = 0;
  /// A link has been partitioned or given other options.
  virtual void on_link_changed() {}

 protected:
  ~NetworkObserver() { unlink(); }
};

class Network final : public ext::SimulatedState {
 public:
  Network();

  ext::Simulation& simulation() const noexcept { return simulation_; }

  void observe(NetworkObserver& observer) noexcept { observers_.push_back(observer); }

  /// The host that `from` reaches at `ip`, or null.
  const Host* route(const Host& from, const Ip& ip) const noexcept;

  /// The hosts that have this name, in any case and with or without a final dot.
  std::vector<const Host*> hosts_named(std::string_view name) const;
  void add_name(const Host& host, std::string_view name);

  /// The reference lasts as long as the network.
  NetworkLink& link(const Host& from, const Host& to);
  /// For a Unix socket.
  NetworkLink& local_link() noexcept { return local_link_; }

  /// Each of these tells the observers.
  void change_link(const Host& from, const Host& to, ext::FunctionRef<void(NetworkLink&)> change);
  void set_all_links(const testing::LinkOptions& options);
  void heal_all();

  /// Gives `link` a packet with this much data.
  Trip transmit(NetworkLink& link, std::size_t size);

  /// Whether a packet that is due now does arrive.
  bool arrives(const NetworkLink& link, const Host& to) {
    return to.up && link.works() && !draw(link.options.loss);
  }

  /// True with this probability.
  bool draw(double share);

  /// How many of `count` bytes, which is above zero, one read or write moves.
  std::size_t shorten(std::size_t count);

  /// Calls `event` at `when`. If that is now, the next `settle` does.
  void at(TimePoint when, std::function<void()> event);
  void settle();

 private:
  void on_crash(const Host& host) noexcept override;
  void announce_change();

  ext::Simulation& simulation_ = *ext::simulation();
  /// One in this many reads and writes is short, or none if it is zero.
  const std::uint64_t short_odds_;
  testing::LinkOptions usual_link_;
  std::map<std::pair<std::size_t, std::size_t>, NetworkLink> links_;  ///< By the hosts' numbers.
  NetworkLink local_link_;
  std::multimap<std::string, const Host*> names_;
  ext::List<NetworkObserver, NetworkObserver> observers_;
  std::deque<std::function<void()>> due_;
};

}  // namespace weft::io::simulated
