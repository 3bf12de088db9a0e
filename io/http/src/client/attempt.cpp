#include "client/attempt.hpp"

#include <algorithm>
#include <initializer_list>

#include <weft/io/encoding.hpp>

#include "message/field_value.hpp"

namespace weft::http::client {
namespace {

bool has(const Fields& fields, std::string_view name) noexcept {
  return std::ranges::any_of(fields,
                             [&](const Field& field) { return equal_ignoring_case(field.name, name); });
}

bool describes_body(std::string_view name) noexcept {
  return among(name, {"Content-Type", "Content-Encoding", "Content-Language"});
}

/// Any header may hold a secret, so only these are shown to another origin.
bool harmless(std::string_view name) noexcept {
  return describes_body(name) || among(name, {"Accept", "Accept-Encoding", "Accept-Language", "Cache-Control",
                                              "If-Match", "If-Modified-Since", "If-None-Match", "If-Range",
                                              "If-Unmodified-Since", "Range", "User-Agent"});
}

void check_field(std::string_view name, std::string_view value) {
  const auto refuse = [&](const std::string& why) { throw std::invalid_argument("request header" + why); };
  if (!is_token(name)) refuse(": a name is no token");
  if (!is_field_value(value)) refuse(" \"" + std::string(name) + "\": the value has a control character");
  if (among(name, {"Content-Length", "Transfer-Encoding"}))
    refuse(" \"" + std::string(name) + "\": the client sets it");
}

}  // namespace

bool is_idempotent(std::string_view method) noexcept {
  return among(method, {"GET", "HEAD", "PUT", "DELETE", "OPTIONS", "TRACE"});
}

void check_fields(const Fields& fields) {
  for (const Field& field : fields) check_field(field.name, field.value);
}

std::string lines_of(const Fields& fields) {
  check_fields(fields);
  std::string lines;
  for (const Field& field : fields) lines.append(field.name).append(": ").append(field.value).append("\r\n");
  return lines;
}

std::string basic_authorization(std::string_view credentials) {
  return "Basic " + to_base64(percent_decode(credentials, '+'));
}

Attempt::Attempt(const ClientOptions& options, const ClientRequest& request, Forwarding* forwarding)
    : options_(options),
      request_(request),
      forwarding_(forwarding),
      method_(request.method),
      body_(&request.body) {
  if (!is_token(method_)) throw std::invalid_argument("the method of a request must be a token");
  if (std::ranges::any_of(request.target, [](unsigned char c) { return c <= ' ' || c == 0x7f; }))
    throw std::invalid_argument("the target of a request has a space or a control character");
  check_fields(request.headers);
  if (!body_->type().empty()) check_field("Content-Type", body_->type());
  const bool empty = body_->size() == 0 && !request.trailers;
  if (method_ == "HEAD" && !empty) throw std::invalid_argument("a HEAD request cannot have a body");
  // Servers want to be told that these have no content.
  if (empty && method_ != "POST" && method_ != "PUT" && method_ != "PATCH") body_ = nullptr;
  prepare();
}

template <class F>
void Attempt::for_each_given(F visit) const {
  const auto offer = [&](const Field& field) {
    if ((!left_origin_ || harmless(field.name)) && !(dropped_body_ && describes_body(field.name)))
      visit(Header{field.name, trim(field.value)});
  };
  for (const Field& field : options_.headers) {
    if (!request_.verbatim && !has(request_.headers, field.name)) offer(field);
  }
  for (const Field& field : request_.headers) offer(field);
}

void Attempt::prepare() {
  const bool adds = !request_.verbatim;
  bool adds_authorization = adds && !left_origin_ && !request_.url.credentials().empty();
  adds_user_agent_ = adds_accept_ = adds;
  adds_type_ = adds && body_ != nullptr && !body_->type().empty();
  decompresses_ = adds && options_.decompress && method_ != "HEAD";
  idempotent_ = is_idempotent(method_);
  upgrades_ = closes_ = false;
  host_.reset();
  if (forwarding_ != nullptr && !forwarding_->host.empty()) host_ = forwarding_->host;
  for_each_given([&](Header header) {
    const auto is = [&](std::string_view name) { return equal_ignoring_case(header.name, name); };
    if (is("Host")) host_ = header.value;
    if (is("Authorization")) adds_authorization = false;
    if (is("User-Agent")) adds_user_agent_ = false;
    if (is("Accept")) adds_accept_ = false;
    if (is("Content-Type")) adds_type_ = false;
    if (is("Accept-Encoding") || is("Range")) decompresses_ = false;
    if (is("Idempotency-Key") && forwarding_ == nullptr) idempotent_ = true;
    if (is("Upgrade")) upgrades_ = true;
    if (is("Connection") && equal_ignoring_case(header.value, "close")) closes_ = true;
  });
  authorization_.clear();
  if (adds_authorization) authorization_ = basic_authorization(request_.url.credentials());
}

std::string_view Attempt::target() const noexcept {
  if (!redirected_ && !request_.target.empty()) return request_.target;
  return std::string_view(url().text()).substr(url().origin().size());
}

void Attempt::for_each_header(ext::FunctionRef<void(Header)> visit) const {
  if (!authorization_.empty()) visit({"Authorization", authorization_});
  if (adds_user_agent_) visit({"User-Agent", "weft"});
  if (adds_accept_) visit({"Accept", "*/*"});
  for_each_given([&](Header header) {
    if (!equal_ignoring_case(header.name, "Host") && !(trace_ && is_trace_header(header.name))) visit(header);
  });
  if (trace_) [[unlikely]] {
    visit({"traceparent", trace_->parent});
    if (!trace_->state.empty()) visit({"tracestate", trace_->state});
  }
  if (decompresses_) visit({"Accept-Encoding", "gzip"});
  if (adds_type_) visit({"Content-Type", body_->type()});
}

RequestSpan Attempt::start_span() {
  std::string_view type;
  const auto find_type = [&](Header header) {
    if (equal_ignoring_case(header.name, "Content-Type")) type = header.value;
  };
  for_each_header(find_type);
  auto trace = std::make_unique<TraceHeaders>();
  for (const Header header : forwarding_ != nullptr ? forwarding_->headers : Headers()) {
    find_type(header);
    if (!is_trace_header(header.name))
      trace->other_forwarded.append(header.name).append(": ").append(header.value).append("\r\n");
  }
  RequestSpan span(method_, url(), target(), type);
  if (!span) return span;
  if (is_redirected()) span.set("http.request.resend_count", redirects_);
  trace->parent = span.context().traceparent();
  trace->state = span.context().tracestate;
  if (forwarding_ != nullptr) forwarding_->headers = Headers(trace->other_forwarded);
  trace_ = std::move(trace);
  return span;
}

bool Attempt::follow(int status, Headers headers) {
  const bool keeps_method = status == 307 || status == 308;
  if (options_.max_redirects == 0 || request_.verbatim || (!keeps_method && (status < 301 || status > 303)))
    return false;
  const std::optional<std::string_view> location = headers.find("Location");
  if (!location) return false;

  const auto refusal = [&](const std::string& why) {
    return ClientError(Cause::redirect, method_, url(), why);
  };
  if (++redirects_ > options_.max_redirects)
    throw refusal("more than " + std::to_string(options_.max_redirects) + " redirects");
  const bool becomes_get = status == 303 ? method_ != "HEAD" : !keeps_method && method_ == "POST";
  if (!becomes_get && streams())
    throw refusal("redirected with " + std::to_string(status) + ", and a streamed body cannot be sent again");
  try {
    redirected_ = url().resolve(*location);
  } catch (const std::invalid_argument& error) {
    throw refusal(std::string("redirected to a ") + error.what());
  }
  left_origin_ = left_origin_ || url().origin() != request_.url.origin();
  if (becomes_get) {
    method_ = "GET";
    body_ = nullptr;
    dropped_body_ = true;
  }
  prepare();
  return true;
}

}  // namespace weft::http::client
