#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

#include <weft/http/body.hpp>
#include <weft/http/cookie.hpp>
#include <weft/http/headers.hpp>
#include <weft/io/bytes.hpp>
#include <weft/io/json.hpp>

namespace weft::http {

/// What a handler answers. The server adds `Date`, `Content-Length` and `Connection`, and leaves out the body
/// where HTTP has none. One thread at a time; only writing JSON waits.
class Response {
 public:
  // NOLINTBEGIN(google-explicit-constructor): a handler returns its body as it is
  /// 200, as UTF-8 text.
  Response(const char* text) : Response(std::string_view(text)) {}
  Response(std::string_view text) : body_(text), implied_type_(text_type) {}
  Response(std::string&& text) : body_(std::move(text)), implied_type_(text_type) {}
  Response(const std::string& text) : Response(std::string_view(text)) {}

  /// 200, as `application/octet-stream`. The bytes are shared, not copied.
  Response(Bytes bytes) noexcept : body_(std::move(bytes)), implied_type_(bytes_type) {}

  /// 200, streamed from a flow of `Bytes` or of text, as `set_stream` describes.
  template <std::convertible_to<std::string_view> T, class Body>
  Response(const Flow<T, Body>& pieces, std::optional<std::uint64_t> length = std::nullopt)
      : implied_type_(std::same_as<T, Bytes> ? bytes_type : text_type) {
    if constexpr (std::same_as<T, Bytes>) {
      set_stream(pieces, length);
    } else {
      set_stream(pieces.map([](const T& text) { return Bytes(std::string_view(text)); }), length);
    }
  }

  /// 200, as `application/json`. It waits as `json::write_offloaded` does.
  template <weft::json::Document T>
  Response(const T& value) : body_(weft::json::write_offloaded(value)), implied_type_("application/json") {}
  // NOLINTEND(google-explicit-constructor)

  /// Sends the client to `location`, which is escaped where a URL needs it. After a 303 it uses GET; after a
  /// 307 or 308, the same method. Throws `std::invalid_argument` unless `status` is one of these, 301 or 302.
  static Response redirect(std::string_view location, int status = 303);

  /// With no body. Throws `std::invalid_argument` unless `status` is from 200 to 599.
  explicit Response(int status = 200) { set_status(status); }

  /// `Response(404, "no such user")`.
  Response(int status, Response content) : Response(std::move(content)) { set_status(status); }

  /// The same for JSON. An error may quote whatever a client has sent, so from status 400 on, text that is
  /// not UTF-8 is written with `replace_invalid_utf8`, and does not throw.
  template <weft::json::Document T>
  Response(int status, const T& value) : Response(status) {
    implied_type_ = "application/json";
    try {
      body_ = weft::json::write_offloaded(value);
    } catch (const weft::json::WriteError&) {
      if (status < 400) throw;
      body_ = weft::json::write_offloaded(value, {.replace_invalid_utf8 = true});
    }
  }

  int status() const noexcept { return status_; }
  void set_status(int status);

  /// Empty if the response is streamed.
  const Bytes& body() const noexcept { return body_; }

  /// In place of any body or stream. The headers and the implied type stay.
  void set_body(Bytes body) noexcept;

  bool is_streamed() const noexcept { return is_streamed_ && attachment_; }

  /// The body as a flow, whether or not it is streamed.
  BodyFlow stream() const;

  /// As `set_body`. The server runs the flow after the handler, as part of the request, in the context in
  /// which the response first became streamed. It runs only as fast as the client reads, is cancelled if the
  /// client leaves, and is not run for HEAD. A failure before its first byte is answered as the handler's
  /// would be. After that, and if it does not add up to `length`, the response is broken off.
  void set_stream(const BodyFlow& pieces, std::optional<std::uint64_t> length = std::nullopt);

  /// Has `make` called when the body's flow has ended without a failure, for the fields that follow the body.
  /// The response becomes streamed, and has no `length` from now on. A later `set_stream` keeps the trailers,
  /// and `set_body` drops them. If `make` throws, or returns a field that `add_header` would refuse, that
  /// counts as a failure of the flow. A client of HTTP/1.0 gets no trailers.
  Response& set_trailers(std::function<Fields()> make) &;
  Response&& set_trailers(std::function<Fields()> make) && {
    return std::move(set_trailers(std::move(make)));
  }

  /// Sends the head of a streamed response before its flow starts, and not with the first piece. A flow that
  /// fails at once then breaks the response off. It does nothing to a response that is not streamed.
  Response& flush_head() &;
  Response&& flush_head() && { return std::move(flush_head()); }

  /// The size of the body, unless it is streamed and none was given.
  std::optional<std::uint64_t> length() const noexcept;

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

  /// The value may hold any bytes: it is escaped, and `Request::cookie` undoes that. Throws
  /// `std::invalid_argument` for a cookie that browsers would drop.
  Response& set_cookie(std::string_view name, std::string_view value, const CookieOptions& options = {}) &;
  Response&& set_cookie(std::string_view name, std::string_view value, const CookieOptions& options = {}) && {
    return std::move(set_cookie(name, value, options));
  }

  /// Tells the browser to forget the cookie that was set with this path and domain.
  Response& clear_cookie(std::string_view name, CookieOptions options = {}) & {
    options.max_age = std::chrono::seconds(0);
    return set_cookie(name, "", options);
  }
  Response&& clear_cookie(std::string_view name, const CookieOptions& options = {}) && {
    return std::move(clear_cookie(name, options));
  }

  /// Removes all headers of that name.
  void remove_header(std::string_view name);

 private:
  friend class ReverseProxy;
  friend struct StreamedBody;
  friend class Upgrade;

  static constexpr std::string_view text_type = "text/plain; charset=utf-8";
  static constexpr std::string_view bytes_type = "application/octet-stream";

  Bytes body_;
  std::string_view implied_type_;
  std::string headers_;
  ext::Ref<ext::Counted> attachment_;  ///< A `StreamedBody`, an `Upgrade` or nothing.
  int status_ = 200;
  bool is_streamed_ = false;
};

/// Thrown by a handler, it becomes a response with this status and text, and is not logged.
class Error : public std::runtime_error {
 public:
  /// Throws `std::invalid_argument` unless `status` is from 400 to 599.
  Error(int status, const std::string& text);

  int status() const noexcept { return status_; }

  /// A 503 has `Retry-After`.
  Response response() const;

 private:
  int status_;
};

}  // namespace weft::http
