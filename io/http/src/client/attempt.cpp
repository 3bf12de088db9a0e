// Redirects are followed here and not by libcurl, which would pass every header but `Authorization` and
// `Cookie` on to another origin, and keep a method such as PUT after a 303.
#include "client/attempt.hpp"

#include <algorithm>
#include <initializer_list>

#include "message/syntax.hpp"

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

void append(HeaderList& list, const char* line) {
  curl_slist* longer = curl_slist_append(list.get(), line);
  if (longer == nullptr) throw std::bad_alloc();
  if (!list) list.reset(longer);
}

void append(HeaderList& list, const std::string& name, const std::string& value) {
  // To libcurl "Name:" means that the header is left out, and "Name;" that it is empty.
  const bool blank = value.find_first_not_of(" \t") == std::string::npos;
  append(list, (blank ? name + ';' : name + ": " + value).c_str());
}

void check_field(std::string_view name, std::string_view value) {
  const auto refuse = [&](const std::string& why) { throw std::invalid_argument("request header" + why); };
  if (!is_token(name)) refuse(": a name is no token");
  if (!is_field_value(value)) refuse(" \"" + std::string(name) + "\": the value has a control character");
  if (among(name, {"Content-Length", "Transfer-Encoding"}))
    refuse(" \"" + std::string(name) + "\": the client sets it");
}

}  // namespace

void check_fields(const Fields& fields) {
  for (const Field& field : fields) check_field(field.name, field.value);
}

Attempt::Attempt(const ClientOptions& options, const ClientRequest& request)
    : options_(options), request_(request), method_(request.method), body_(&request.body) {
  if (!is_token(method_)) throw std::invalid_argument("the method of a request must be a token");
  check_fields(request.headers);
  check_field("Content-Type", body_->type());
  const bool empty = body_->size() == 0;
  if (method_ == "HEAD" && !empty) throw std::invalid_argument("a HEAD request cannot have a body");
  // Servers want to be told that these have no content.
  if (empty && method_ != "POST" && method_ != "PUT" && method_ != "PATCH") body_ = nullptr;
}

bool Attempt::sends(std::string_view name) const noexcept {
  return (!left_origin_ || harmless(name)) && !(dropped_body_ && describes_body(name));
}

bool Attempt::has_field(std::string_view name) const noexcept {
  return (has(request_.headers, name) || has(options_.headers, name)) && sends(name);
}

std::string_view Attempt::credentials() const noexcept {
  return left_origin_ ? std::string_view() : request_.url.credentials();
}

HeaderList Attempt::headers() const {
  HeaderList list;
  for (const Field& field : options_.headers) {
    if (sends(field.name) && !has(request_.headers, field.name)) append(list, field.name, field.value);
  }
  for (const Field& field : request_.headers) {
    if (sends(field.name)) append(list, field.name, field.value);
  }
  if (decompresses()) append(list, "Accept-Encoding: gzip");
  if (body_ != nullptr) {
    if (!has_field("Content-Type")) append(list, ("Content-Type: " + body_->type()).c_str());
    // Or libcurl would wait a second for servers that do not answer it.
    if (!has_field("Expect")) append(list, "Expect:");
  }
  return list;
}

bool Attempt::decompresses() const noexcept {
  return options_.decompress && method_ != "HEAD" && !has_field("Accept-Encoding") && !has_field("Range");
}

bool Attempt::repeatable() const noexcept {
  if (body_ != nullptr && body_->producer()) return false;
  return among(method_, {"GET", "HEAD", "PUT", "DELETE", "OPTIONS", "TRACE"}) || has_field("Idempotency-Key");
}

bool Attempt::follow(int status, Headers headers) {
  const bool keeps_method = status == 307 || status == 308;
  if (options_.max_redirects == 0 || (!keeps_method && (status < 301 || status > 303))) return false;
  const std::optional<std::string_view> location = headers.find("Location");
  if (!location) return false;

  const auto refusal = [&](const std::string& why) {
    return ClientError(Cause::redirect, method_, url(), why);
  };
  if (++redirects_ > options_.max_redirects)
    throw refusal("more than " + std::to_string(options_.max_redirects) + " redirects");
  const bool becomes_get = status == 303 ? method_ != "HEAD" : !keeps_method && method_ == "POST";
  if (!becomes_get && body_ != nullptr && body_->producer())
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
  return true;
}

}  // namespace weft::http::client
