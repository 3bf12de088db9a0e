#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include <weft/http/body.hpp>
#include <weft/http/headers.hpp>
#include <weft/io/address.hpp>
#include <weft/io/bytes.hpp>

namespace weft::http {

enum class Version : std::uint8_t { http10, http11, http2 };

/// A request that has arrived: in full, unless its route streams the body. Its views last as long as it does,
/// and a copy shares its memory, so it can go into a message. Any thread; nothing here waits.
class Request {
 public:
  std::string_view method() const noexcept { return method_; }

  /// As the client wrote it: "/a%20b?x=1".
  std::string_view target() const noexcept { return target_; }

  /// Decoded, and without the query: "/a b".
  std::string_view path() const noexcept { return path_; }

  /// What follows the "?", as the client wrote it.
  std::string_view query_string() const noexcept { return query_; }

  /// The decoded value of the first query parameter with this name.
  std::optional<std::string> query(std::string_view name) const;

  /// The host, and the port if there is one, that the client asked for.
  std::string_view host() const noexcept { return host_; }

  /// The value of the first header with this name, in any case.
  std::optional<std::string_view> header(std::string_view name) const noexcept { return headers_.find(name); }
  Headers headers() const noexcept { return headers_; }

  /// The whole body, without chunk framing. Throws `std::logic_error` if the route has `stream_body`.
  Bytes body() const {
    if (streams_body_) refuse_whole_body();
    return body_;
  }

  /// The body, in pieces. If the route has `stream_body`, it can be run once, from any thread, until the
  /// request ends, and the client sends only as fast as it is read. It then fails with an `Error` if the body
  /// is malformed, cut short or stalled.
  BodyFlow body_stream() const;

  Version version() const noexcept { return version_; }

  /// Whether it came over TLS.
  bool is_secure() const noexcept { return is_secure_; }

  const Address& peer() const noexcept { return peer_; }

 protected:
  explicit Request(const Address& peer) noexcept : peer_(peer) {}

  Bytes head_;          ///< What the views point into.
  Bytes decoded_path_;  ///< Empty unless the path has an escape.
  Bytes body_;
  ext::Ref<ext::Counted> inflow_;  ///< The body, if it is still arriving.
  std::string_view method_;
  std::string_view target_;
  std::string_view path_;
  std::string_view query_;
  std::string_view host_;
  Headers headers_;
  Address peer_;
  Version version_ = Version::http11;
  bool is_secure_ = false;
  bool streams_body_ = false;

 private:
  [[noreturn]] static void refuse_whole_body();
};

}  // namespace weft::http
