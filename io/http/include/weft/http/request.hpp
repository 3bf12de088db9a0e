#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include <weft/http/body.hpp>
#include <weft/http/form.hpp>
#include <weft/http/headers.hpp>
#include <weft/io/address.hpp>
#include <weft/io/bytes.hpp>
#include <weft/io/json.hpp>

namespace weft::tls {
struct Certificate;
}

namespace weft::http {

enum class Version : std::uint8_t { http10, http11, http2 };

/// A request. Filters get it as soon as its head has arrived, and a handler once its body has too, unless its
/// route streams that. Its views last as long as it does, and a copy shares its memory, so it can go into a
/// message. Any thread; only `form`, `json` and a filter's call of `body` wait.
///
/// Whatever takes a type throws `Error` for bad input, with 400 and the name of the field.
class Request {
 public:
  std::string_view method() const noexcept { return method_; }

  /// As the client wrote it: "/a%20b?x=1".
  std::string_view target() const noexcept { return target_; }

  /// Decoded, and without the query: "/a b".
  std::string_view path() const noexcept { return path_; }

  /// `path`, with a null character for each "/" that was written as an escape, and so separates nothing.
  std::string_view segmented_path() const noexcept {
    return decoded_path_.size() > path_.size() ? decoded_path_.view().substr(path_.size()) : path_;
  }

  /// The path of the route that it has matched, such as "/users/{id}". Empty if there is none.
  std::string_view route() const noexcept { return route_.text; }

  /// The decoded part of the path that stands for "{name}" or "{*name}". It may hold "/" and "..". Throws
  /// `std::logic_error` if the route has no such parameter.
  std::string_view param(std::string_view name) const;

  template <class T>
  T param(std::string_view name) const {
    return detail::convert<T>({detail::PathFields::its_noun, name, param(name)});
  }

  /// A described struct, whose members are all parameters of the route.
  template <class Struct>
  Struct params() const {
    return detail::get_struct<Struct>(detail::PathFields(*this), {});
  }

  /// What follows the "?", as the client wrote it.
  std::string_view query_string() const noexcept { return query_; }

  /// The decoded value of the first query parameter with this name.
  std::optional<std::string> query(std::string_view name) const;

  /// The same as a `T`: a string, `Bytes`, a number, a bool, a described enum or a type with a
  /// `json::Convert`. It is required, unless `T` is a bool, an optional, or a vector, which takes all of that
  /// name. An empty value counts as none, except for text.
  template <class T>
  T query(std::string_view name) const {
    return detail::get_field<T>(detail::QueryFields(query_), name);
  }

  /// The same, with a value for when there is none.
  template <class T>
  T query(std::string_view name, T fallback) const {
    detail::read_field(detail::QueryFields(query_), name, fallback);
    return fallback;
  }
  std::string query(std::string_view name, const char* fallback) const {
    return query(name, std::string(fallback));
  }

  /// A described struct, with each member read in that way.
  template <class Struct>
  Struct query(const FieldOptions& options = {}) const {
    return detail::get_struct<Struct>(detail::QueryFields(query_), options);
  }

  /// The decoded value of the first cookie with this name.
  std::optional<std::string> cookie(std::string_view name) const;

  /// The host, and the port if there is one, that the client asked for.
  std::string_view host() const noexcept { return host_; }

  /// The value of the first header with this name, in any case.
  std::optional<std::string_view> header(std::string_view name) const noexcept { return headers_.find(name); }
  Headers headers() const noexcept { return headers_; }

  /// The whole body, without chunk framing. Throws `std::logic_error` if the route has `stream_body`. In a
  /// filter it waits for the body, and throws `Error` if that is malformed, too large, cut short or stalled.
  Bytes body() const { return streams_body_ || body_reader_ ? await_body() : body_; }

  /// Parses a urlencoded or multipart body; another type gets 415. A large one goes through `offload`.
  Form form(const FormOptions& options = {}) const;

  /// `json::parse_offloaded` for the body, whose type must be JSON, or it gets 415.
  template <class T = weft::json::Value>
  T json(const weft::json::ParseOptions& options = {}) const {
    T value{};
    read_json([&](std::string_view text) { value = weft::json::parse_offloaded<T>(text, options); });
    return value;
  }

  /// The body, in pieces. If the route has `stream_body`, it can be run once, from any thread, until the
  /// request ends, and the client sends only as fast as it is read. It then fails with an `Error` if the body
  /// is malformed, cut short or stalled. A run that is cancelled counts as that one run.
  BodyFlow body_stream() const;

  /// The fields that followed the body. There are none until the body has been read to its end, which it has
  /// when a handler starts, unless the route has `stream_body`. They never show among the `headers`.
  Headers trailers() const noexcept;

  /// The whole body if it has arrived and nothing remains to be read, also on a route with `stream_body`.
  std::optional<Bytes> arrived_body() const { return body_reader_ ? std::nullopt : std::optional(body_); }

  Version version() const noexcept { return version_; }

  /// Whether it came over TLS.
  bool is_secure() const noexcept { return is_secure_; }

  /// The certificate that the client has shown and the server has verified, or null. It lasts as long as the
  /// request.
  const tls::Certificate* client_certificate() const noexcept;

  /// The other end of the connection, which may be a proxy. On a Unix socket it is 0.0.0.0, with port 0.
  const Address& peer() const noexcept { return peer_; }

  /// The address that `ServerOptions::trusted_proxies` have forwarded, with port 0 if they gave none. If the
  /// peer is not among them, this is the peer.
  const Address& client_address() const noexcept;

  /// Whether the peer is among `ServerOptions::trusted_proxies`.
  bool has_trusted_peer() const noexcept;

 protected:
  struct Extras;

  explicit Request(const Address& peer) noexcept : peer_(peer) {}

  /// The request borrows this text from the server, so that loops share no reference count. A copy of the
  /// request may outlive the server, and so copies the text.
  struct RouteName {
    RouteName() = default;
    RouteName(const RouteName& other) : text(other.text.view()) {}
    RouteName& operator=(const RouteName& other) {
      text = Bytes(other.text.view());
      return *this;
    }

    Bytes text;
  };

  Bytes head_;                      ///< What the views point into.
  const Extras* extras_ = nullptr;  ///< What few requests have. `head_` keeps it alive.
  Bytes decoded_path_;  ///< Empty unless the path has an escape. The segmented path follows, if it differs.
  RouteName route_;
  Bytes body_;
  ext::Ref<ext::Counted> body_reader_;  ///< The body, if it is still arriving.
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
  Bytes await_body() const;
  void read_json(ext::FunctionRef<void(std::string_view)> parse) const;
};

}  // namespace weft::http
