#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <memory>

#include <weft/context.hpp>
#include <weft/http/server.hpp>

#include "memory/budget.hpp"
#include "memory/per_loop_counter.hpp"
#include "message/limits.hpp"
#include "routing/route_table.hpp"

namespace weft::http {

/// What all the loops of one server share. Any of them may use it.
struct ServerState {
  /// `loops` is the runtime's number of loops, or zero for a test client, which belongs to no runtime.
  ServerState(ServerOptions its_options, const Router& router, std::size_t loops = 0)
      : options(std::move(its_options)),
        routes(router, options),
        in_flight(options.max_requests_in_flight, loops),
        connections(options.max_connections, loops),
        budget(std::make_shared<MemoryBudget>(options.max_buffered_bytes, loops)) {}

  bool is_full() const noexcept { return !in_flight.has_room(); }

  /// Whether another server may take over this one's address, so that a shutdown should lose no request.
  bool may_have_successor() const noexcept { return options.descriptor || options.reuse_port; }

  /// How long a client that may still be sending can be silent after the last response.
  Delay linger_time() const noexcept {
    return std::min<std::chrono::nanoseconds>(options.stall_timeout.length(), std::chrono::seconds(5));
  }

  /// Routes a request whose head has arrived, and sets its body's limit. `length` is the announced size of
  /// the body. Throws `Error`.
  const RouteEndpoint& admit(IncomingRequest& request, std::uint64_t length) const {
    if (is_full()) [[unlikely]]
      return lift_limit(request), routes.overloaded();
    const RouteEndpoint& endpoint = routes.find(request);
    if (endpoint.amplifies.load(std::memory_order_relaxed) && budget->is_full()) [[unlikely]]
      return lift_limit(request), routes.short_of_memory();
    const RouteOptions& own = endpoint.route.options;
    if (own.stream_body) request.require_streaming();
    request.limit_body(own.max_body_size.value_or(own.stream_body ? SIZE_MAX : options.max_body_size),
                       *budget);
    if (length > request.body_limit() && !endpoint.ignores_body) throw body_too_large(request.body_limit());
    return endpoint;
  }

  /// No size of body turns a 503 into a 413, which would tell the client never to try again. Nothing reads
  /// that body.
  void lift_limit(IncomingRequest& request) const noexcept { request.limit_body(SIZE_MAX, *budget); }

  const ServerOptions options;
  const RouteTable routes;
  const Context context = Context::current();

  PerLoopCounter in_flight;  ///< A request that never waits does not count.
  PerLoopCounter connections;
  const std::shared_ptr<MemoryBudget> budget;
};

}  // namespace weft::http
