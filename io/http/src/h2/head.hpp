// Between HTTP/2's lists of fields and the heads that handlers see.
#pragma once

#include <nghttp2/nghttp2.h>

#include <cstdint>
#include <optional>
#include <string>

#include <weft/http/response.hpp>

#include <weft/io/ext/buffer.hpp>
#include "message/incoming_request.hpp"

namespace weft::http::h2 {

/// Gathers a request's fields, which nghttp2 has checked, into the lines that HTTP/1.1 would have had.
class HeadBuilder {
 public:
  explicit HeadBuilder(std::size_t limit) noexcept : limit_(limit) {}

  void add(Header field);

  /// Throws `Error`.
  void finish(IncomingRequest& request);

  /// After `finish`, the builder gathers trailers. They have the head's limit, and past it this throws
  /// `Error`.
  void add_trailer(Header field);
  Bytes take_trailers() noexcept { return text_.take(text_.size()); }
  bool has_trailers() const noexcept { return !text_.empty(); }

  std::optional<std::uint64_t> length() const noexcept { return length_; }
  bool expects_continue() const noexcept { return expects_continue_; }
  bool is_grpc() const noexcept { return is_grpc_; }

 private:
  struct Extent {
    std::size_t start = 0;
    std::size_t size = 0;
  };

  char* extend(std::size_t size);
  Extent append(std::string_view text);
  Extent append_line(Header field);
  std::string_view at(Extent extent) const noexcept { return text_.view().substr(extent.start, extent.size); }

  const std::size_t limit_;
  std::size_t size_ = 0;  ///< Of all the fields, kept or not.
  io::Buffer text_;       ///< The pseudo-fields' values, and then the lines.
  std::size_t lines_start_ = 0;
  Extent method_;
  Extent target_;
  std::optional<Extent> authority_;
  std::optional<Extent> host_;
  std::string cookies_;
  std::optional<std::uint64_t> length_;
  bool expects_continue_ = false;
  bool is_encoded_ = false;
  bool expects_other_ = false;
  bool is_grpc_ = false;
};

/// Queues the response's head, and its body if there is a `body` to ask for it.
void submit_response(nghttp2_session* nghttp2, std::int32_t stream, const Response& response,
                     const nghttp2_data_provider* body);

/// Returns one of nghttp2's errors, or zero.
int submit_trailers(nghttp2_session* nghttp2, std::int32_t stream, Headers trailers) noexcept;

void submit_interim(nghttp2_session* nghttp2, std::int32_t stream, int status, Headers headers);

}  // namespace weft::http::h2
