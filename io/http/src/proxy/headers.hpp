// Which fields of a message pass through a proxy, and which the proxy adds.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include <weft/http/request.hpp>
#include <weft/http/response.hpp>

namespace weft::http {

/// What a head says about its own hop: its framing, and which of its fields are not to be passed on. It
/// points into the head.
class Hop {
 public:
  explicit Hop(Headers headers);

  /// Whether a header or trailer of this name goes on. `Content-Length` does not, because each hop frames the
  /// body anew.
  bool passes(std::string_view name) const noexcept;

  std::optional<std::uint64_t> length{};
  bool expects_continue = false;
  bool announces_trailers = false;
  bool accepts_trailers = false;  ///< `TE` lists "trailers".
  bool is_websocket_upgrade = false;

 private:
  void read(Header header);

  std::vector<std::string_view> named_;  ///< What `Connection` lists, sorted without regard to case.
  bool lists_upgrade_ = false;
};

/// The headers that the upstream gets, with the three X-Forwarded ones.
Fields forwarded_headers(const Request& request, const Hop& hop, bool keeps_host);

/// Adds the fields of a response's head that go on.
void copy_headers(Headers headers, const Hop& hop, Response& response);

/// The trailers that go on, in either direction, of a message with this `head`.
Fields forwarded_trailers(Headers head, Headers trailers);

}  // namespace weft::http
