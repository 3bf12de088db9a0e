// What the explorations of HTTP and WebSockets share.
#pragma once

#include <chrono>
#include <string>
#include <string_view>
#include <vector>

#include <weft/http/client.hpp>
#include <weft/http/server.hpp>
#include <weft/testing/network.hpp>

#include "explore.hpp"
#include "io/sockets.hpp"
#include "support/certificates.hpp"

namespace weft::test {

inline bool one_in(std::uint64_t odds) { return testing::random(odds) == 0; }

/// Up to `2^bits - 1`, with each order of magnitude as likely as the next.
inline std::uint64_t any_scale(std::uint64_t bits) {
  return testing::random(std::uint64_t{1} << testing::random(bits + 1));
}

/// Bytes that tell `id` from any other.
inline std::string_view content(std::size_t id, std::size_t size) {
  static const std::string all = noise(mib);
  return std::string_view(all).substr(id, size);
}

/// Certificates for the hosts "a", "b" and "gateway". Make them outside the simulation, and once.
struct Keys {
  Authority authority;
  tls::Credentials credentials = authority.issue({"a", "b", "gateway"}).credentials();
  tls::Trust trust = authority.trust();
};

/// A way to speak, as the seed chooses.
struct Protocol {
  http::ServerOptions server() const {
    return {.host = "0.0.0.0", .port = 80, .tls = secure ? std::optional(keys.credentials) : std::nullopt};
  }
  http::ClientOptions client() const {
    return {.http2 = http2, .trust = keys.trust, .cleartext_http2 = http2};
  }
  std::string url(const std::string& host, const std::string& scheme = "http") const {
    return scheme + (secure ? "s://" : "://") + host + ":80";
  }

  const Keys& keys;
  bool secure = one_in(8);
  bool http2 = one_in(2);
};

/// Partitions and degrades the links of `hosts` and of the main host, and crashes `hosts`. Returns when all
/// works again, and old connections have had time to notice.
inline void cause_faults(const std::vector<testing::Host*>& hosts) {
  const auto any_name = [&] {
    const std::size_t index = testing::random(hosts.size() + 1);
    return index < hosts.size() ? hosts[index]->name() : "main";
  };
  for (std::uint64_t left = 1 + testing::random(6); left > 0; --left) {
    sleep_for(one_in(4) ? 1s * any_scale(7) : 1us * any_scale(17));
    testing::Host& host = *hosts[testing::random(hosts.size())];
    const std::string other = any_name();
    switch (other == host.name() ? testing::random(2) : testing::random(8)) {
      case 0: host.crash(); break;
      case 1: host.restart(); break;
      case 2: testing::partition(host, other); break;
      case 3: testing::partition_one_way(host, other); break;
      case 4: testing::partition_one_way(other, host); break;
      case 5: testing::heal_all(); break;
      case 6: testing::set_link(host, other, {.resets = 0.05}); break;
      default:
        testing::set_link(
            host, other,
            {.latency = 1ms * any_scale(10), .bandwidth = 2000 + 1000 * any_scale(12), .loss = 0.1});
    }
  }
  sleep_for(1s * any_scale(8));
  testing::heal_all();
  testing::set_all_links({});
  for (testing::Host* host : hosts) {
    if (!host->up()) host->restart();
  }
  sleep_for(1h);
}

}  // namespace weft::test
