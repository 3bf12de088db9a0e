#pragma once

#include <atomic>
#include <exception>
#include <string>

#include <weft/http/router.hpp>

#include "message/incoming_request.hpp"

namespace weft::http {

/// What answers a request: a user's route, or one of the server's own answers, together with its filters. All
/// loops share it.
struct RouteEndpoint {
  explicit RouteEndpoint(Route its_route, bool its_ignores_body = false);

  /// The endpoint that a filter is running for.
  static const RouteEndpoint& of(const Next& next) noexcept { return *next.endpoint_; }

  /// Runs the filters and the handler, and waits for them. Every exception becomes a response.
  Response answer(IncomingRequest& request) const noexcept;

  /// The answer to a failure that comes after the filters have returned, as that of a flow does.
  Response answer(const std::exception_ptr& failure, IncomingRequest& request) const noexcept;

  /// The one place where an exception becomes a response. It passes on only `Cancelled`.
  Response respond_to(std::exception_ptr error, Request& request) const;

  /// `respond_to` for a refusal of the router's own, which nobody has thrown.
  Response refuse(int status, const char* text, Request& request) const;

  Route route;
  std::string name;   ///< "GET /path", for reports.
  bool ignores_body;  ///< Its answer does not depend on the body.
  /// The route has answered a small request, other than a GET, with a large response. It publishes nothing,
  /// so it is relaxed.
  mutable std::atomic<bool> amplifies{false};
};

}  // namespace weft::http
