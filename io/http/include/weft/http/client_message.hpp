// What `http::Client` sends and receives.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <weft/ext/function_ref.hpp>
#include <weft/http/headers.hpp>
#include <weft/http/url.hpp>
#include <weft/io/bytes.hpp>
#include <weft/io/json.hpp>

namespace weft::http {

/// The body of a request. Its `Content-Type` applies unless the request has one. Any thread.
class Payload {
 public:
  /// If a piece is `Bytes`, `write` gets those as `shared` too, and need not copy them.
  using Producer =
      std::function<void(ext::FunctionRef<void(std::string_view piece, const Bytes* shared)> write)>;

  /// No body.
  Payload() = default;

  // NOLINTBEGIN(google-explicit-constructor): a request takes its body as it is
  /// UTF-8 text.
  Payload(const char* text) : Payload(std::string_view(text)) {}
  Payload(std::string_view text) : Payload(Bytes(text), text_type) {}
  Payload(std::string text) : Payload(Bytes(std::move(text)), text_type) {}

  /// The bytes are shared, not copied.
  Payload(Bytes bytes, std::string type = "application/octet-stream") noexcept
      : bytes_(std::move(bytes)), type_(std::move(type)) {}

  /// A struct, a `json::Value` or a container, as JSON. Counts as a wait, as `json::write_offloaded` does.
  template <json::Document T>
  Payload(const T& value) : Payload(json::write_offloaded(value), "application/json") {}

  /// A `Flow` of `Bytes` or strings, which runs once, as fast as the server reads. It is sent in chunks
  /// unless `size` is given, which it must then have.
  template <class Pieces>
    requires std::is_convertible_v<typename Pieces::Item, std::string_view>
  Payload(Pieces pieces, std::optional<std::uint64_t> size = std::nullopt)
      : type_("application/octet-stream"),
        producer_([pieces = std::move(pieces)](auto write) {
          pieces.for_each([&](const typename Pieces::Item& piece) {
            if constexpr (std::is_same_v<typename Pieces::Item, Bytes>) {
              write(piece, &piece);
            } else {
              write(piece, nullptr);
            }
          });
        }),
        size_(size) {}
  // NOLINTEND(google-explicit-constructor)

  /// As an HTML form sends its fields.
  static Payload form(const Fields& fields);

  const std::string& type() const noexcept { return type_; }
  const Bytes& bytes() const noexcept { return bytes_; }

  /// Empty unless the body is streamed.
  const Producer& producer() const noexcept { return producer_; }
  std::optional<std::uint64_t> size() const noexcept { return producer_ ? size_ : bytes_.size(); }

 private:
  static constexpr const char* text_type = "text/plain; charset=utf-8";

  Bytes bytes_;
  std::string type_;
  Producer producer_;
  std::optional<std::uint64_t> size_;
};

struct ClientRequest {
  std::string method = "GET";
  Url url;
  /// These replace the client's own of the same name.
  Fields headers{};
  Payload body{};
  /// Called once the body has been produced, for the fields that follow it. HTTP/1.1 then sends the body in
  /// chunks, even if its size is known.
  std::function<Fields()> trailers{};
  /// Unless empty, this is sent byte for byte in place of the URL's path and query. It must have no space or
  /// control character.
  std::string target{};
  /// For a proxy: send `headers` and nothing else, in their order and with their repeats, follow no redirect
  /// and decompress nothing. The client still adds `Host` if it is missing, and still frames the body, so
  /// `Content-Length` and `Transfer-Encoding` stay forbidden: give the size to `Payload`.
  bool verbatim = false;
  /// The end of the response cancels the request's flow, as it does in gRPC. Otherwise the flow runs on for
  /// as long as the server reads.
  bool ends_with_response = false;
};

/// A request got no whole response. The text names the method, the URL and the cause.
class ClientError : public std::runtime_error {
 public:
  enum class Cause : std::uint8_t {
    resolve,    ///< The name has no address.
    connect,    ///< No connection was made.
    tls,        ///< The handshake failed, or the certificate is not trusted.
    timeout,    ///< One of the client's time limits has passed.
    closed,     ///< The connection or the body ended early. The server may have acted on the request.
    protocol,   ///< The response is malformed, or its compression or its JSON is.
    too_large,  ///< The response passes a limit.
    redirect,   ///< There are too many, or one cannot be followed.
    status,     ///< From `expect_ok`.
  };

  ClientError(Cause cause, std::string_view method, const Url& url, std::string_view why, bool unsent = false,
              std::optional<std::uint32_t> reset_code = std::nullopt);

  Cause cause() const noexcept { return cause_; }

  /// Whether the server is known not to have acted, and the request's flow has not been started. Any request
  /// can then be sent again, here or elsewhere. A `timeout` is unsent if it came before there was a
  /// connection.
  bool unsent() const noexcept { return unsent_; }

  /// The error code with which an HTTP/2 stream was reset, if that is the cause.
  std::optional<std::uint32_t> reset_code() const noexcept { return reset_code_; }

 private:
  Cause cause_;
  bool unsent_;
  std::optional<std::uint32_t> reset_code_;
};

/// A response up to its body. Any thread; nothing here waits.
class ClientHead {
 public:
  ClientHead(std::string method, Url url, int status, int version, std::string header_lines) noexcept
      : method_(std::move(method)),
        url_(std::move(url)),
        lines_(std::move(header_lines)),
        status_(status),
        version_(version) {}

  int status() const noexcept { return status_; }
  bool ok() const noexcept { return status_ / 100 == 2; }

  /// Throws `ClientError` unless the status is from 200 to 299.
  void expect_ok() const;

  /// The request that was answered, after any redirects.
  const std::string& method() const noexcept { return method_; }
  const Url& url() const noexcept { return url_; }

  /// The major version of HTTP: 1 or 2.
  int version() const noexcept { return version_; }

  /// If the client decompresses the body, `Content-Encoding` and `Content-Length` are left out.
  Headers headers() const noexcept { return Headers(lines_); }
  std::optional<std::string_view> header(std::string_view name) const noexcept {
    return headers().find(name);
  }

 private:
  std::string method_;
  Url url_;
  std::string lines_;
  int status_;
  int version_;
};

/// A response with all of its body.
class ClientResponse : public ClientHead {
 public:
  ClientResponse(ClientHead head, Bytes body, std::string trailer_lines = {}) noexcept
      : ClientHead(std::move(head)), body_(std::move(body)), trailers_(std::move(trailer_lines)) {}

  Bytes body() const noexcept { return body_; }

  /// The fields that followed the body.
  Headers trailers() const noexcept { return Headers(trailers_); }

  /// The body as JSON, whatever the status. Counts as a wait, as `json::parse_offloaded` does. Throws
  /// `ClientError`.
  template <class T = json::Value>
  T json(const json::ParseOptions& options = {}) const {
    try {
      return json::parse_offloaded<T>(body_, options);
    } catch (const json::Error& error) {
      throw_bad_json(error);
    }
  }

 private:
  [[noreturn]] void throw_bad_json(const json::Error& error) const;

  Bytes body_;
  std::string trailers_;
};

}  // namespace weft::http
