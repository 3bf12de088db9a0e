#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>

#include <weft/ext/function_ref.hpp>
#include <weft/http/client.hpp>

#include "tracing/conventions.hpp"

namespace weft::http::client {

using Cause = ClientError::Cause;

bool is_idempotent(std::string_view method) noexcept;

/// Throws `std::invalid_argument` for a field that cannot be sent.
void check_fields(const Fields& fields);

/// As `check_fields`, and returns the fields as lines that end in CRLF.
std::string lines_of(const Fields& fields);

/// The value of an `Authorization` header for "user:password", both of which are still escaped.
std::string basic_authorization(std::string_view credentials);

/// A proxy's part in a verbatim request.
class Forwarding {
 public:
  /// Gets the responses from 100 to 199, other than 101. It runs inside the loop's poll, so it must not wait.
  virtual void on_interim(int status, Headers headers) noexcept = 0;

  std::string_view host;  ///< For `Host`, unless it is empty.
  Headers headers;        ///< These follow the request's own, unchecked and unread.

 protected:
  ~Forwarding() = default;
};

/// A request as it is to be sent next, after the redirects so far. It refers to its arguments.
class Attempt {
 public:
  /// Throws `std::invalid_argument`.
  Attempt(const ClientOptions& options, const ClientRequest& request, Forwarding* forwarding = nullptr);

  /// Null unless a proxy sends the request.
  Forwarding* forwarding() const noexcept { return forwarding_; }

  std::string_view method() const noexcept { return method_; }
  const Url& url() const noexcept { return redirected_ ? *redirected_ : request_.url; }
  /// The path and the query.
  std::string_view target() const noexcept;
  /// The value of `Host`.
  std::string_view authority() const noexcept { return host_.value_or(url().authority()); }

  /// All of the headers but `Host`, the `forwarding` ones and those that frame the body. They last as long as
  /// the attempt.
  void for_each_header(ext::FunctionRef<void(Header)> visit) const;

  /// Null if there is none.
  const Payload* body() const noexcept { return body_; }
  bool streams() const noexcept { return body_ != nullptr && body_->producer(); }
  /// Empty if there are none.
  const std::function<Fields()>& trailers() const noexcept { return request_.trailers; }
  bool has_trailers() const noexcept { return body_ != nullptr && request_.trailers; }
  bool ends_with_response() const noexcept { return request_.ends_with_response; }

  bool decompresses() const noexcept { return decompresses_; }
  bool upgrades() const noexcept { return upgrades_; }
  /// Whether the request has `Connection: close`.
  bool closes() const noexcept { return closes_; }
  /// Whether it may be sent again although the server may have acted on it.
  bool idempotent() const noexcept { return idempotent_; }
  bool is_redirected() const noexcept { return redirects_ > 0; }

  /// Starts a span, and names it in the headers in place of any other.
  RequestSpan start_span();

  /// Whether the response is a redirect, which this has now followed. Throws `ClientError`.
  bool follow(int status, Headers headers);

 private:
  /// The headers that the caller has given, as far as they are still sent.
  template <class F>
  void for_each_given(F visit) const;
  /// Works out all that depends on the given headers.
  void prepare();

  const ClientOptions& options_;
  const ClientRequest& request_;
  Forwarding* const forwarding_;
  std::string_view method_;
  const Payload* body_;
  std::optional<Url> redirected_;
  std::size_t redirects_ = 0;
  bool left_origin_ = false;
  bool dropped_body_ = false;

  struct TraceHeaders {
    std::string parent;
    std::string state;
    std::string other_forwarded;  ///< What the `forwarding` headers then refer to.
  };
  std::unique_ptr<TraceHeaders> trace_;

  // Set by `prepare`.
  std::optional<std::string_view> host_;
  std::string authorization_;
  bool adds_user_agent_ = false;
  bool adds_accept_ = false;
  bool adds_type_ = false;
  bool decompresses_ = false;
  bool upgrades_ = false;
  bool closes_ = false;
  bool idempotent_ = false;
};

}  // namespace weft::http::client
