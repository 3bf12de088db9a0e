#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <string>

#include <weft/ext/alarm.hpp>
#include <weft/future.hpp>

#include "client/origin.hpp"
#include "client/proxies.hpp"

namespace weft::http::client {

/// One client's connections on one loop. Only that loop may touch it, and nothing here waits.
class ConnectionPool : ext::Alarm {
 public:
  ConnectionPool(const ClientOptions& options, const Proxies& proxies);
  ~ConnectionPool();

  const ClientOptions& options() const noexcept { return options_; }

  /// The origin lasts while it is in use, and otherwise until the next call.
  Origin& origin_of(const Attempt& attempt);

  void add_unused(ClientConnection& connection) noexcept;
  void remove_unused(ClientConnection& connection) noexcept;
  /// Closes the oldest unused connections while there are too many.
  void limit_unused() noexcept;

  /// Finishes once the pool has ended every transfer, as it does when its runtime stops.
  Future<> stopped() const { return stopped_.future(); }

 private:
  void close_expired() noexcept;

  const ClientOptions& options_;
  const Proxies& proxies_;
  std::map<std::string, Origin, std::less<>> origins_;
  /// Origins that are not in use keep their TLS sessions until there are this many.
  std::size_t sweep_at_ = 0;
  ext::List<ClientConnection, Unused> unused_;  ///< The oldest first.
  std::size_t unused_count_ = 0;
  const Promise<> stopped_;
};

}  // namespace weft::http::client
