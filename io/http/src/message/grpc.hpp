#pragma once

#include <optional>

#include <weft/http/request.hpp>
#include <weft/http/response.hpp>

namespace weft::http {

/// A gRPC client ignores the text of an HTTP error, and understands few statuses. So if `response` refuses a
/// gRPC call, as a filter, the router or a limit may, this returns the same refusal as a gRPC status.
std::optional<Response> as_grpc_refusal(const Request& request, const Response& response);

}  // namespace weft::http
