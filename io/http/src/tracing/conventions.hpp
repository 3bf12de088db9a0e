// The spans of requests, by OpenTelemetry's semantic conventions for HTTP and for gRPC. They get no query, no
// credentials of a URL and no header but `User-Agent`, since any of those may be a secret.
#pragma once

#include <string_view>

#include <weft/http/headers.hpp>
#include <weft/http/url.hpp>
#include <weft/tracing.hpp>

namespace weft::http {

class Request;

/// One request's span, on either side. The default one is empty.
class RequestSpan : public tracing::Span {
 public:
  RequestSpan() = default;

  /// A server's span, whose parent the request names.
  explicit RequestSpan(const Request& request);

  /// A client's span. `target` is the path and the query.
  RequestSpan(std::string_view method, const Url& url, std::string_view target,
              std::string_view content_type);

  /// For a client, which learns this from the response.
  void note_version(int major) const noexcept;
  void note_head(int status, Headers headers) noexcept;
  void note_trailers(Headers trailers) noexcept;

  /// Ends the span. `failure` says why the exchange did not reach its end, if it did not.
  void finish(std::string_view failure = {}, std::string_view message = {}) const noexcept;

 private:
  int grpc_code(std::string_view failure) const noexcept;
  void describe_call(std::string_view path) const noexcept;
  void describe_method(std::string_view method) const noexcept;
  void describe_server(std::string_view authority, bool secure) const noexcept;

  bool is_server_ = false;
  bool is_grpc_ = false;
  int status_ = 0;
  int grpc_status_ = -1;
};

/// A client or a server has given the request up, which is no fault of the other's.
inline constexpr std::string_view given_up = "cancelled";
inline constexpr std::string_view timed_out = "timeout";

bool is_trace_header(std::string_view name) noexcept;

}  // namespace weft::http
