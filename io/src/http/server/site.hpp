#pragma once

#include <cstddef>

#include <weft/context.hpp>
#include <weft/http/server.hpp>

#include "http/message/limits.hpp"
#include "http/routing/route_table.hpp"
#include "http/server/quota.hpp"

namespace weft::http {

/// What all the loops of one server share. Any of them may use it.
struct Site {
  /// `loops` is how many its runtime has, or zero if it belongs to none.
  Site(ServerOptions its_options, const Router& router, std::size_t loops = 0)
      : options(std::move(its_options)),
        routes(router),
        in_flight(options.max_requests_in_flight, loops),
        connections(options.max_connections, loops) {}

  bool is_full() const noexcept { return !in_flight.has_room(); }

  /// Where a request goes once its head has arrived. `length` is what it has promised of a body. Throws
  /// `Error`.
  const Endpoint& admit(Incoming& request, std::uint64_t length) const {
    if (is_full()) [[unlikely]]
      return routes.overloaded();  // Whatever the length, which the route may well allow.
    const Endpoint& endpoint = routes.find(request);
    if (endpoint.route.options.stream_body) {
      request.require_streaming();
    } else if (length > options.max_body_size) {
      throw body_too_large(options.max_body_size);
    }
    return endpoint;
  }

  /// Whether to answer without waiting for the body.
  bool refuses_unread(const Endpoint& endpoint, bool expects_continue) const noexcept {
    return endpoint.refuses && (expects_continue || &endpoint == &routes.overloaded());
  }

  const ServerOptions options;
  const RouteTable routes;
  const Context context = Context::current();

  Quota in_flight;  ///< A request that never waits does not count.
  Quota connections;
};

/// Counts one request as in flight, unless it is empty.
class Ticket : public Claim {
 public:
  Ticket() = default;
  explicit Ticket(Site& site) noexcept : Claim(site.in_flight, 1) {}
};

}  // namespace weft::http
