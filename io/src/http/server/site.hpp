#pragma once

#include <atomic>
#include <cstddef>
#include <memory>

#include <weft/context.hpp>
#include <weft/http/server.hpp>

#include "http/message/limits.hpp"
#include "http/routing/route_table.hpp"

namespace weft::http {

/// What all the loops of one server share. Any of them may use it.
struct Site {
  Site(ServerOptions its_options, const Router& router) : options(std::move(its_options)), routes(router) {}

  /// Each loop may admit one request between another's check and its count.
  bool is_full() const noexcept {
    return in_flight.load(std::memory_order_relaxed) >= options.max_requests_in_flight;
  }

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

  /// It publishes nothing, so it is relaxed. A request that never waits does not write to it.
  alignas(64) std::atomic<std::size_t> in_flight{0};
};

/// Counts one request as in flight, unless it is empty.
class Ticket {
 public:
  Ticket() = default;
  explicit Ticket(Site& site) noexcept : site_(&site) {
    site.in_flight.fetch_add(1, std::memory_order_relaxed);
  }

  explicit operator bool() const noexcept { return site_ != nullptr; }

 private:
  struct Return {
    void operator()(Site* site) const noexcept { site->in_flight.fetch_sub(1, std::memory_order_relaxed); }
  };

  std::unique_ptr<Site, Return> site_;
};

}  // namespace weft::http
