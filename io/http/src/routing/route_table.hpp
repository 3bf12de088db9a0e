#pragma once

#include <deque>
#include <string_view>

#include <weft/http/server.hpp>

#include "message/incoming_request.hpp"
#include "routing/endpoint.hpp"
#include "routing/path_tree.hpp"

namespace weft::http {

/// A router's routes, arranged for look-up. It is immutable, so all loops share it.
class RouteTable {
 public:
  RouteTable(const Router& router, const ServerOptions& options)
      : RouteTable(with_own_filters(router, options)) {
    own_filters_ = unmatched_.route.filters.size() - router.filters_.size();
  }
  RouteTable(const RouteTable&) = delete;
  RouteTable& operator=(const RouteTable&) = delete;

  /// Also tells the request which route it has matched.
  const RouteEndpoint& find(IncomingRequest& request) const noexcept;

  /// Whether `reading`, as the segmented path of `request`, would leave the request on its route. If the case
  /// of letters and a last slash are ignored, no more specific route may match either.
  bool agrees(const Request& request, std::string_view reading) const;

  /// Whether the request's route is a proxy with none of the user's filters before it.
  bool goes_straight_to_proxy(const Request& request) const noexcept;

  /// The two kinds of 503. They have no filters, because a filter might wait.
  const RouteEndpoint& overloaded() const noexcept { return overloaded_; }
  const RouteEndpoint& short_of_memory() const noexcept { return short_of_memory_; }

 private:
  explicit RouteTable(const Router& router);

  /// Options that few servers use are filters ahead of the user's, so that they cost other servers nothing.
  static Router with_own_filters(Router router, const ServerOptions& options);

  struct RouteEntry {
    RouteEntry(const Route& route, const RouteTable& table)
        : endpoint(route), preflight(table.refusal(route)) {}

    RouteEndpoint endpoint;
    /// Refuses OPTIONS from behind the same filters, so that a group's CORS filter gets its preflights.
    RouteEndpoint preflight;
  };

  /// Of the routes that match the same paths, the one for this method, or null.
  static const RouteEntry* pick(const std::vector<const RouteEntry*>& entries,
                                std::string_view method) noexcept;
  const RouteEntry* match(std::string_view path, std::string_view method) const noexcept;

  /// The route that a CORS preflight asks about, or null. `any` is a route for all methods that matches the
  /// preflight itself, or null. It keeps the preflight, unless the route asked about has another path and a
  /// group's filters, which a catch-all must not hide.
  const RouteEntry* match_preflight(const Request& request, const RouteEntry* any) const noexcept;
  std::string allowed_methods(const Request& request) const;

  /// An endpoint like `route` that answers 404, or 405 if other methods have the path.
  RouteEndpoint refusal(Route route) const;

  std::deque<RouteEntry> entries_;
  PathTree<RouteEntry> paths_;
  PathTree<RouteEntry> lower_case_paths_;
  RouteEndpoint unmatched_;
  RouteEndpoint whole_server_;  ///< OPTIONS *
  RouteEndpoint overloaded_;
  RouteEndpoint short_of_memory_;
  std::size_t own_filters_ = 0;  ///< How many filters the server has put before the user's.
};

}  // namespace weft::http
