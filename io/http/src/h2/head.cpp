#include "h2/head.hpp"

#include <algorithm>
#include <charconv>
#include <utility>
#include <vector>

#include <weft/http/ext/grpc.hpp>

#include "h2/session.hpp"
#include "message/limits.hpp"
#include "message/status.hpp"
#include "message/syntax.hpp"

namespace weft::http::h2 {

namespace {

/// Nothing waits while the list is in use, so one serves the whole loop.
std::vector<nghttp2_nv>& empty_field_list() noexcept {
  thread_local std::vector<nghttp2_nv> fields;
  fields.clear();
  return fields;
}

void add_fields(std::vector<nghttp2_nv>& fields, Headers headers) {
  for (const Header header : headers) {
    if (!is_about_connection(header.name)) fields.push_back(field_of(header.name, header.value));
  }
}

}  // namespace

/// Adds `size` bytes to the text, and returns where to write them.
inline char* HeadBuilder::extend(std::size_t size) {
  constexpr std::size_t usual_size = 480;
  if (size > text_.room()) text_.reserve(std::max(size, usual_size));
  text_.commit(size);
  return text_.end() - size;
}

inline HeadBuilder::Extent HeadBuilder::append(std::string_view text) {
  std::copy(text.begin(), text.end(), extend(text.size()));
  return {text_.size() - text.size(), text.size()};
}

HeadBuilder::Extent HeadBuilder::append_line(Header field) {
  const Extent value{text_.size() + field.name.size() + 2, field.value.size()};
  char* out = extend(field.name.size() + field.value.size() + 4);
  const auto put = [&out](std::string_view text) { out = std::copy(text.begin(), text.end(), out); };
  put(field.name);
  put(": ");
  put(field.value);
  put("\r\n");
  return value;
}

void HeadBuilder::add(Header field) {
  size_ += field.name.size() + field.value.size() + std::string_view(": \r\n").size();
  if (size_ > limit_ && field.name != ":method") return;
  if (field.name.starts_with(':')) {
    if (field.name == ":method") method_ = append(field.value);
    if (field.name == ":path") target_ = append(field.value);
    if (field.name == ":authority") authority_ = append(field.value);
    lines_start_ = text_.size();
  } else if (field.name == "cookie") {
    // Clients send each cookie apart, so that it compresses.
    cookies_.append(cookies_.empty() ? "" : "; ").append(field.value);
  } else if (const Extent value = append_line(field); field.name == "host") {
    host_ = value;
  } else if (field.name == "content-length") {
    std::from_chars(field.value.begin(), field.value.end(), length_.emplace());
  } else if (field.name == "content-type") {
    is_grpc_ = http::is_grpc(field.value);
  } else if (field.name == "content-encoding") {
    is_encoded_ = true;
  } else if (field.name == "expect") {
    (equal_ignoring_case(field.value, "100-continue") ? expects_continue_ : expects_other_) = true;
  }
}

void HeadBuilder::finish(IncomingRequest& request) {
  if (!cookies_.empty()) append_line({"cookie", std::exchange(cookies_, {})});
  const bool hosts_differ = authority_ && host_ && !equal_ignoring_case(at(*authority_), at(*host_));
  if (authority_ && !host_) {
    text_.reserve(std::string_view("host: \r\n").size() + authority_->size);  // So that the value stays put.
    host_ = append_line({"host", at(*authority_)});
  }
  const std::string_view target = at(target_);
  const std::string_view host = at(host_.value_or(Extent()));
  request.set_method(at(method_));
  request.set_headers(Headers(text_.view().substr(lines_start_)));
  request.keep_head(text_.take(text_.size()));
  request.set_version(Version::http2);
  if (is_encoded_) request.note_content_encoding();
  if (size_ > limit_) throw head_too_large(limit_);
  if (hosts_differ) throw Error(400, "Host differs from :authority");
  if (expects_other_) throw unknown_expectation();
  request.set_target(target, host);
}

void HeadBuilder::add_trailer(Header field) {
  if (text_.size() + field.name.size() + field.value.size() > limit_)
    throw Error(431, "the trailers are" + longer_than(limit_));
  append_line(field);
}

[[gnu::flatten]] void submit_response(nghttp2_session* nghttp2, std::int32_t stream, const Response& response,
                                      const nghttp2_data_provider* body) {
  constexpr std::uint8_t static_name = NGHTTP2_NV_FLAG_NO_COPY_NAME;
  std::vector<nghttp2_nv>& fields = empty_field_list();
  const int status = response.status();
  const std::optional<std::uint64_t> length = stated_length(response);
  const Digits status_digits(status);
  const Digits length_digits(length.value_or(0));
  fields.push_back(field_of(":status", status_digits.text(), static_name));
  if (!response.header("Date")) fields.push_back(field_of("date", current_date(), static_name));
  if (has_body(status) && !response.implied_type().empty()) {
    fields.push_back(field_of("content-type", response.implied_type(), static_name));
  }
  if (length) fields.push_back(field_of("content-length", length_digits.text(), static_name));
  add_fields(fields, response.headers());
  check(nghttp2_submit_response(nghttp2, stream, fields.data(), fields.size(), body));
}

int submit_trailers(nghttp2_session* nghttp2, std::int32_t stream, Headers trailers) noexcept {
  try {
    std::vector<nghttp2_nv>& fields = empty_field_list();
    add_fields(fields, trailers);
    return nghttp2_submit_trailer(nghttp2, stream, fields.data(), fields.size());
  } catch (const std::bad_alloc&) {
    return NGHTTP2_ERR_NOMEM;
  }
}

void submit_interim(nghttp2_session* nghttp2, std::int32_t stream, int status, Headers headers) {
  const Digits digits(status);
  std::vector<nghttp2_nv> fields{field_of(":status", digits.text())};
  for (const Header header : headers) fields.push_back(field_of(header.name, header.value));
  check(nghttp2_submit_headers(nghttp2, NGHTTP2_FLAG_NONE, stream, nullptr, fields.data(), fields.size(),
                               nullptr));
}

}  // namespace weft::http::h2
