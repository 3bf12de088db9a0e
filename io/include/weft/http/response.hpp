#pragma once

#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

#include <weft/http/headers.hpp>
#include <weft/io/bytes.hpp>

namespace weft::http {

/// What a handler answers. The server adds `Date`, `Content-Length` and `Connection`, and leaves out the body
/// where HTTP has none. One thread at a time; nothing here waits.
class Response {
 public:
  // NOLINTBEGIN(google-explicit-constructor): a handler returns its body as it is
  /// 200, as UTF-8 text.
  Response(const char* text) : Response(std::string_view(text)) {}
  Response(std::string_view text) : body_(text), implied_type_(text_type) {}
  Response(std::string&& text) : body_(std::move(text)), implied_type_(text_type) {}
  Response(const std::string& text) : Response(std::string_view(text)) {}

  /// 200, as `application/octet-stream`. The bytes are shared, not copied.
  Response(Bytes bytes) noexcept : body_(std::move(bytes)), implied_type_("application/octet-stream") {}
  // NOLINTEND(google-explicit-constructor)

  /// With no body. Throws `std::invalid_argument` unless `status` is from 200 to 599.
  explicit Response(int status = 200) { set_status(status); }

  /// `Response(404, "no such user")`.
  Response(int status, Response content) : Response(std::move(content)) { set_status(status); }

  int status() const noexcept { return status_; }
  void set_status(int status);

  const Bytes& body() const noexcept { return body_; }

  /// The `Content-Type` that goes with the kind of body. Empty once that header has been given.
  std::string_view implied_type() const noexcept { return implied_type_; }

  std::optional<std::string_view> header(std::string_view name) const noexcept {
    return headers().find(name);
  }
  Headers headers() const noexcept { return Headers(headers_); }

  /// Adds a header, beside any of the same name. Throws `std::invalid_argument` if the name is no token, if
  /// the value has a control character, and for what would contradict the server's framing: `Content-Length`,
  /// `Transfer-Encoding`, and any `Connection` but "close".
  Response& add_header(std::string_view name, std::string_view value) &;
  Response&& add_header(std::string_view name, std::string_view value) && {
    return std::move(add_header(name, value));
  }

  /// The same, in place of all headers of that name.
  Response& set_header(std::string_view name, std::string_view value) &;
  Response&& set_header(std::string_view name, std::string_view value) && {
    return std::move(set_header(name, value));
  }

 private:
  static constexpr std::string_view text_type = "text/plain; charset=utf-8";

  Bytes body_;
  std::string_view implied_type_;
  std::string headers_;
  int status_ = 200;
};

/// Thrown by a handler, it becomes a response with this status and text, and is not logged.
class Error : public std::runtime_error {
 public:
  /// Throws `std::invalid_argument` unless `status` is from 400 to 599.
  Error(int status, const std::string& text);

  int status() const noexcept { return status_; }
  Response response() const { return {status_, std::string(what()) + '\n'}; }

 private:
  int status_;
};

}  // namespace weft::http
