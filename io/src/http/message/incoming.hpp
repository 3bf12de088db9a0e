#pragma once

#include <string_view>

#include <weft/http/request.hpp>

#include "bytes/buffer.hpp"

namespace weft::http {

/// A request as a protocol fills it in. The views that it is given point into the bytes of `keep_head`.
class Incoming : public Request {
 public:
  explicit Incoming(const Address& peer) noexcept : Request(peer) {}

  void keep_head(Bytes head) noexcept { head_ = std::move(head); }
  void set_method(std::string_view method) noexcept { method_ = method; }
  void set_headers(Headers headers) noexcept { headers_ = headers; }
  void set_body(Bytes body) noexcept { body_ = std::move(body); }

  void set_inflow(ext::Counted& inflow) noexcept { inflow_ = ext::Ref<ext::Counted>::share(&inflow); }
  void set_version(Version version) noexcept { version_ = version; }
  void set_secure(bool secure) noexcept { is_secure_ = secure; }

  /// `body` throws from now on, even if all of the body has arrived, so that it does not depend on timing.
  void require_streaming() noexcept { streams_body_ = true; }

  /// After `set_method`. An absolute target overrides `host`. Throws `Error`.
  void set_target(std::string_view target, std::string_view host);

  /// `pattern` must outlive the request, though not its copies.
  void set_route(std::string_view pattern) noexcept { route_.text = io::Buffer::borrow(pattern); }

 private:
  std::string_view strip_origin(std::string_view target);
  void decode_path();
};

}  // namespace weft::http
