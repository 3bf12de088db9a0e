#include "tracing/conventions.hpp"

#include <weft/http/ext/grpc.hpp>
#include <weft/http/request.hpp>

#include "message/field_value.hpp"

namespace weft::http {
namespace {

using tracing::SpanContext;
using tracing::SpanKind;

constexpr int grpc_cancelled = 1;
constexpr int grpc_unknown = 2;
constexpr int grpc_deadline_exceeded = 4;
constexpr int grpc_unavailable = 14;
constexpr int grpc_unauthenticated = 16;

bool is_servers_fault(int code) noexcept {
  constexpr std::array faults{2, 4, 12, 13, 14, 15};
  return std::ranges::find(faults, code) != faults.end();
}

/// Any other method stays out of names, since a client could make up any number of them.
bool is_known(std::string_view method) noexcept {
  constexpr auto known = std::to_array<std::string_view>(
      {"GET", "POST", "PUT", "DELETE", "HEAD", "PATCH", "OPTIONS", "CONNECT", "TRACE", "QUERY"});
  return std::ranges::find(known, method) != known.end();
}

std::string_view name_for(std::string_view method) noexcept { return is_known(method) ? method : "HTTP"; }

/// What a server's span needs of the headers, found in one pass.
struct TracedHeaders {
  explicit TracedHeaders(Headers headers) {
    int parents = 0;
    for (const auto [name, value] : headers) {
      if (equal_ignoring_case(name, "traceparent")) {
        parent = ++parents == 1 ? value : "";
      } else if (equal_ignoring_case(name, "tracestate")) {
        state.append(value) += ',';
      } else if (equal_ignoring_case(name, "user-agent")) {
        user_agent = value;
      } else if (equal_ignoring_case(name, "content-type")) {
        content_type = value;
      }
    }
  }

  std::string_view parent;
  std::string state;
  std::string_view user_agent;
  std::string_view content_type;
};

}  // namespace

bool is_trace_header(std::string_view name) noexcept { return among(name, {"traceparent", "tracestate"}); }

RequestSpan::RequestSpan(const Request& request) : is_server_(true) {
  const TracedHeaders headers(request.headers());
  const std::string_view method = name_for(request.method());
  Span::operator=(Span(method, SpanKind::server, SpanContext::parse(headers.parent, headers.state)));
  if (!recording()) return;
  const std::string_view route = request.route();
  is_grpc_ = is_grpc(headers.content_type);
  if (is_grpc_) {
    // A path that is no route of its own may be anything that a client has made up.
    describe_call(route == request.path() ? route : "");
  } else {
    if (!route.empty()) {
      rename(std::string(method).append(" ").append(route));
      set("http.route", route);
    }
    describe_method(request.method());
    set("url.scheme", request.is_secure() ? "https" : "http");
    set("url.path", request.path());
    const Version version = request.version();
    set("network.protocol.version", version == Version::http2    ? "2"
                                    : version == Version::http11 ? "1.1"
                                                                 : "1.0");
  }
  describe_server(request.host(), request.is_secure());
  set("client.address", request.client_address().host());
  if (!headers.user_agent.empty()) set("user_agent.original", headers.user_agent);
}

RequestSpan::RequestSpan(std::string_view method, const Url& url, std::string_view target,
                         std::string_view content_type)
    : Span(name_for(method), SpanKind::client), is_grpc_(is_grpc(content_type)) {
  if (!recording()) return;
  const std::string_view path = target.starts_with('/') ? target.substr(0, target.find_first_of("?#")) : "";
  if (is_grpc_) {
    describe_call(path);
  } else {
    describe_method(method);
    set("url.full", std::string(url.origin()).append(path));
  }
  describe_server(url.authority(), url.secure());
}

void RequestSpan::describe_call(std::string_view path) const noexcept {
  set("rpc.system", "grpc");
  const std::size_t last = path.rfind('/');
  if (last == 0 || last == std::string_view::npos) return rename("grpc");
  const std::string_view name = path.substr(path.rfind('/', last - 1) + 1);
  rename(name);
  set("rpc.service", name.substr(0, name.find('/')));
  set("rpc.method", path.substr(last + 1));
}

void RequestSpan::describe_method(std::string_view method) const noexcept {
  const bool known = is_known(method);
  set("http.request.method", known ? method : "_OTHER");
  if (!known) set("http.request.method_original", method);
}

void RequestSpan::describe_server(std::string_view authority, bool secure) const noexcept {
  auto [host, digits] = split_authority(authority);
  if (host.empty()) return;
  if (host.starts_with('[')) host = host.substr(1, host.size() - 2);
  int port = secure ? 443 : 80;
  std::from_chars(digits.begin(), digits.end(), port);
  set("server.address", host);
  set("server.port", port);
}

void RequestSpan::note_version(int major) const noexcept {
  if (!is_grpc_) set("network.protocol.version", major == 2 ? "2" : "1.1");
}

void RequestSpan::note_head(int status, Headers headers) noexcept {
  status_ = status;
  note_trailers(headers);  // A call that fails at once has only a head.
}

void RequestSpan::note_trailers(Headers trailers) noexcept {
  if (!is_grpc_) return;
  if (const std::optional<std::string_view> text = trailers.find("grpc-status")) {
    std::size_t code = grpc_unknown;
    std::from_chars(text->begin(), text->end(), code);
    grpc_status_ = code <= grpc_unauthenticated ? static_cast<int>(code) : grpc_unknown;
  }
}

int RequestSpan::grpc_code(std::string_view failure) const noexcept {
  if (grpc_status_ >= 0) return grpc_status_;
  if (failure == given_up) return grpc_cancelled;
  if (failure == timed_out) return grpc_deadline_exceeded;
  return failure.empty() ? grpc_code_of(status_) : grpc_unavailable;
}

void RequestSpan::finish(std::string_view failure, std::string_view message) const noexcept {
  if (is_grpc_) {
    const int code = grpc_code(failure);
    set("rpc.grpc.status_code", code);
    if (is_server_ ? is_servers_fault(code) : code != 0) fail(grpc_code_name(code), message);
  } else {
    if (status_ != 0) set("http.response.status_code", status_);
    if (!failure.empty() && (failure != given_up || status_ == 0)) {
      fail(failure, message);
    } else if (status_ >= (is_server_ ? 500 : 400)) {
      fail(Digits(status_).text());
    }
  }
  end();
}

}  // namespace weft::http
