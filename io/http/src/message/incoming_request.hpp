#pragma once

#include <cstddef>
#include <memory>
#include <string_view>

#include <weft/http/request.hpp>

#include <weft/io/ext/buffer.hpp>
#include "memory/budget.hpp"

namespace weft::http {

/// A `Request` with the setters that a protocol needs. The views that it is given must point into the bytes
/// that `keep_head` gets.
class IncomingRequest : public Request {
 public:
  explicit IncomingRequest(const Address& peer) noexcept : Request(peer) {}

  void keep_head(Bytes head) noexcept { head_ = std::move(head); }
  void set_method(std::string_view method) noexcept { method_ = method; }
  void set_headers(Headers headers) noexcept { headers_ = headers; }
  void set_body(Bytes body) noexcept { body_ = std::move(body); }

  void set_body_reader(ext::Counted& reader) noexcept {
    body_reader_ = ext::Ref<ext::Counted>::share(&reader);
  }
  ext::Counted* body_reader() const noexcept { return body_reader_.get(); }
  void note_content_encoding() noexcept { is_encoded_ = true; }
  void set_version(Version version) noexcept { version_ = version; }
  void set_secure() noexcept { is_secure_ = true; }

  // After `keep_head`.
  void set_trailers(Bytes lines);
  void set_client_address(const Address& address);
  void set_client_certificate(std::shared_ptr<const tls::Certificate> certificate);

  /// `body` throws from now on, even if all of the body has arrived, so that it does not depend on timing.
  void require_streaming() noexcept { streams_body_ = true; }
  bool is_streamed() const noexcept { return streams_body_; }

  /// After `set_method`. An absolute target overrides `host`. Throws `Error`.
  void set_target(std::string_view target, std::string_view host);

  /// `pattern` must outlive the request, though not its copies.
  void set_route(std::string_view pattern) noexcept { route_.text = io::Buffer::borrow(pattern); }

  void limit_body(std::size_t limit, MemoryBudget& budget) noexcept {
    body_limit_ = limit;
    budget_ = &budget;
  }
  std::size_t body_limit() const noexcept { return body_limit_; }
  std::size_t body_size() const noexcept { return body_.size(); }

  /// Between the filters and the handler: waits for the body, and decodes it. Throws `Error`.
  void prepare_body(bool decodes);
  bool needs_preparing() const noexcept { return body_reader_ || is_encoded_; }

  /// Notes that the handler is cancelled because the client has left.
  void abandon() noexcept { is_abandoned_ = true; }
  bool is_abandoned() const noexcept { return is_abandoned_; }

  /// Frees the head and the body once the handler has ended, since no limit counts them any more. The views
  /// must not be used afterwards.
  void release() noexcept {
    head_ = {};
    decoded_path_ = {};
    body_ = {};
    body_reader_ = {};
    decoded_.reset();
  }

 private:
  Extras& new_extras();
  void decode_body();
  void check_segments() const;
  std::string_view strip_origin(std::string_view target);
  void decode_path();

  bool is_encoded_ = false;
  bool is_abandoned_ = false;
  std::size_t body_limit_ = 0;
  MemoryBudget* budget_ = nullptr;
  std::unique_ptr<MemoryCharge> decoded_;  ///< For a body that has been decoded.
};

}  // namespace weft::http
