#include <weft/http/response.hpp>

#include "message/field_value.hpp"

namespace weft::http {
namespace {

int checked_status(int status, int lowest) {
  if (status >= lowest && status <= 599) return status;
  throw std::invalid_argument("status " + std::to_string(status) + " is not from " + std::to_string(lowest) +
                              " to 599");
}

void check_header(std::string_view name, std::string_view value) {
  const auto refuse = [&](const char* why) {
    throw std::invalid_argument("header \"" + std::string(name) + "\": " + why);
  };
  if (!is_token(name)) refuse("the name is no token");
  if (!is_field_value(value)) refuse("the value has a control character");
  if (equal_ignoring_case(name, "Content-Length") || equal_ignoring_case(name, "Transfer-Encoding") ||
      (equal_ignoring_case(name, "Connection") && !equal_ignoring_case(value, "close"))) {
    refuse("the server sets it");
  }
}

void append(std::string& lines, Header header) {
  constexpr std::size_t usual_size = 200;
  if (lines.empty()) lines.reserve(usual_size);
  lines.append(header.name).append(": ").append(header.value).append("\r\n");
}

std::string lines_without(Headers headers, std::string_view name) {
  std::string lines;
  for (const Header other : headers) {
    if (!equal_ignoring_case(other.name, name)) append(lines, other);
  }
  return lines;
}

}  // namespace

Response Response::redirect(std::string_view location, int status) {
  if (status < 301 || status > 308 || (status > 303 && status < 307)) {
    throw std::invalid_argument("status " + std::to_string(status) + " is no redirect");
  }
  static constexpr Alphabet in_url("-._~:/?#[]@!$&'()*+,;=%");
  return Response(status).add_header("Location", percent_encode(location, in_url));
}

void Response::set_status(int status) { status_ = checked_status(status, 200); }

Response& Response::add_header(std::string_view name, std::string_view value) & {
  check_header(name, value);
  const bool is_type = equal_ignoring_case(name, "Content-Type");
  if (headers_.empty() || headers_.capacity() - headers_.size() >= name.size() + value.size() + 4) {
    append(headers_, {name, value});
  } else {
    // The arguments may point into the lines, which are about to move.
    append(headers_, {std::string(name), std::string(value)});
  }
  if (is_type) implied_type_ = {};
  return *this;
}

Response& Response::set_header(std::string_view name, std::string_view value) & {
  if (!header(name)) return add_header(name, value);
  check_header(name, value);
  std::string lines = lines_without(headers(), name);
  append(lines, {name, value});
  headers_ = std::move(lines);
  return *this;
}

void Response::remove_header(std::string_view name) {
  if (equal_ignoring_case(name, "Content-Type")) implied_type_ = {};
  if (header(name)) headers_ = lines_without(headers(), name);
}

void Response::set_body(Bytes body) noexcept {
  body_ = std::move(body);
  if (std::exchange(is_streamed_, false)) attachment_ = {};
}

Error::Error(int status, const std::string& text)
    : runtime_error(text), status_(checked_status(status, 400)) {}

Response Error::response() const {
  Response response(status_, std::string(what()) + '\n');
  if (status_ == 503) response.add_header("Retry-After", "1");
  return response;
}

}  // namespace weft::http
