#pragma once

#include <exception>
#include <string>

#include <weft/http/router.hpp>

namespace weft::http {

/// Where a request goes: a user's route, or one of the server's own answers, behind all of its filters. It is
/// immutable, so all loops share it.
struct Endpoint {
  explicit Endpoint(Route its_route, bool its_refuses = false);

  /// Runs the filters and the handler, and waits for them. Every exception becomes a response.
  Response answer(Request& request) const noexcept;

  /// The answer to a failure that comes after the filters have returned, as that of a flow does.
  Response answer(const std::exception_ptr& failure, Request& request) const noexcept;

  /// The one place where an exception becomes a response. It passes on only `Cancelled`.
  Response respond_to(std::exception_ptr error, Request& request) const;

  /// `respond_to` for a refusal of the router's own, which nobody has thrown.
  Response refuse(int status, const char* text, Request& request) const;

  Route route;
  std::string name;  ///< "GET /path", for reports.
  bool refuses;      ///< Its answer does not depend on the body.
};

}  // namespace weft::http
