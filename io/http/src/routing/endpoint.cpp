#include "routing/endpoint.hpp"

#include <optional>

#include <weft/errors.hpp>
#include <weft/ext/run_context.hpp>
#include <weft/tracing.hpp>

#include "message/limits.hpp"

namespace weft::http {
namespace {

/// The answer of the first mapper that has one. What a mapper throws replaces `error` for those after it.
std::optional<Response> offer(const Route& route, std::exception_ptr& error, Request& request) {
  for (const detail::ErrorMapper& mapper : route.mappers) {
    try {
      return mapper(error, request);
    } catch (const Cancelled&) {
      throw;
    } catch (...) {
      error = std::current_exception();
    }
  }
  return std::nullopt;
}

/// Reports `error`, unless it is an `Error`, which has its own response.
std::optional<Response> response_or_report(const std::exception_ptr& error, std::string_view name) {
  try {
    std::rethrow_exception(error);
  } catch (const Error& refusal) {
    return refusal.response();
  } catch (const Cancelled&) {
    throw;
  } catch (...) {
    tracing::current_span().fail(error);
    report_error(ext::Label{"request", name}.text(), error);
    return std::nullopt;
  }
}

Response cancellation(const IncomingRequest& request) {
  if (request.is_abandoned()) return {client_closed_request, "the client has closed the request\n"};
  return {503, "the request was cancelled\n"};
}

}  // namespace

RouteEndpoint::RouteEndpoint(Route its_route, bool its_ignores_body)
    : route(std::move(its_route)),
      name(route.method.empty() ? route.path : route.method + ' ' + route.path),
      ignores_body(its_ignores_body) {}

Response Next::operator()() const {
  const Route& route = endpoint_->route;
  try {
    if (filter_ != route.filters.data() + route.filters.size())
      return (*filter_)(*request_, Next(*endpoint_, filter_ + 1, *request_));
    if (auto& request = static_cast<IncomingRequest&>(*request_); request.needs_preparing()) [[unlikely]] {
      if (!endpoint_->ignores_body) request.prepare_body(route.options.decode_body);
    }
    return route.handler(*request_);
  } catch (const Cancelled&) {
    throw;
  } catch (const Error& error) {
    if (route.mappers.empty()) return error.response();  // It saves a second throw.
    return endpoint_->respond_to(std::current_exception(), *request_);
  } catch (...) {
    return endpoint_->respond_to(std::current_exception(), *request_);
  }
}

Response RouteEndpoint::answer(IncomingRequest& request) const noexcept {
  try {
    return Next(*this, route.filters.data(), request)();
  } catch (const Cancelled&) {
    return cancellation(request);
  }
}

Response RouteEndpoint::answer(const std::exception_ptr& failure, IncomingRequest& request) const noexcept {
  try {
    return respond_to(failure, request);
  } catch (const Cancelled&) {
    return cancellation(request);
  }
}

Response RouteEndpoint::respond_to(std::exception_ptr error, Request& request) const {
  for (int round = 0; round < 2; ++round) {
    if (std::optional<Response> response = offer(route, error, request)) return std::move(*response);
    if (std::optional<Response> response = response_or_report(error, name)) return std::move(*response);
    error = std::make_exception_ptr(Error(500, "Internal Server Error"));
  }
  return {500, "Internal Server Error\n"};
}

Response RouteEndpoint::refuse(int status, const char* text, Request& request) const {
  if (route.mappers.empty()) return Error(status, text).response();
  return respond_to(std::make_exception_ptr(Error(status, text)), request);
}

}  // namespace weft::http
