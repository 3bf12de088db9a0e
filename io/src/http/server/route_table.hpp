#pragma once

#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include <weft/http/router.hpp>

#include "http/message/incoming.hpp"

namespace weft::http {

/// Where a request goes: a user's route, or one of the server's own answers.
struct Endpoint {
  explicit Endpoint(Route its_route, bool its_refuses = false);

  Route route;
  std::string name;  ///< "GET /path", for reports.
  bool refuses;      ///< Its answer is an error whatever the body is.
};

/// A router's routes, arranged for look-up. It is immutable, so all loops share it.
class RouteTable {
 public:
  explicit RouteTable(Router router);
  RouteTable(const RouteTable&) = delete;
  RouteTable& operator=(const RouteTable&) = delete;

  const Endpoint& find(const Incoming& request) const noexcept;
  const Endpoint& overloaded() const noexcept { return overloaded_; }

 private:
  const Router router_;  ///< What the keys point into.
  /// For each path, its endpoints. The last, and only the last, is for any method.
  std::unordered_map<std::string_view, std::vector<Endpoint>> paths_;
  Endpoint not_found_;
  Endpoint overloaded_;
};

}  // namespace weft::http
