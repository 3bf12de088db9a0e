#pragma once

#include <curl/curl.h>

#include <memory>
#include <string>

#include <weft/http/client.hpp>

namespace weft::http::client {

using Cause = ClientError::Cause;

struct ListCleanup {
  void operator()(curl_slist* list) const noexcept { curl_slist_free_all(list); }
};
using HeaderList = std::unique_ptr<curl_slist, ListCleanup>;

/// What is sent next for a request: the request itself, or what its redirects have made of it.
class Attempt {
 public:
  /// Both arguments must outlive it. Throws `std::invalid_argument` for what cannot be sent.
  Attempt(const ClientOptions& options, const ClientRequest& request);

  std::string_view method() const noexcept { return method_; }
  const Url& url() const noexcept { return redirected_ ? *redirected_ : request_.url; }

  /// Null if there is none.
  const Payload* body() const noexcept { return body_; }

  /// "user:password", escaped, or empty.
  std::string_view credentials() const noexcept;

  HeaderList headers() const;

  /// Whether the client asks for compression, and so undoes it.
  bool decompresses() const noexcept;

  /// Whether it may be sent again when it is not known whether the server has acted on it.
  bool repeatable() const noexcept;

  /// Becomes the request that a response redirects to. False if there is none. Throws `ClientError`.
  bool follow(int status, Headers headers);

 private:
  bool has_field(std::string_view name) const noexcept;
  bool sends(std::string_view name) const noexcept;

  const ClientOptions& options_;
  const ClientRequest& request_;
  std::string_view method_;
  const Payload* body_;
  std::optional<Url> redirected_;
  std::size_t redirects_ = 0;
  bool left_origin_ = false;   ///< For good: a stranger must not steer a trusted request.
  bool dropped_body_ = false;  ///< By a redirect to a GET.
};

/// Throws `std::invalid_argument` for a field that cannot be sent.
void check_fields(const Fields& fields);

}  // namespace weft::http::client
