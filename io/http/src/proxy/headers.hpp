// Which fields of a message pass through a proxy, and which the proxy adds.
//
// The parsers have checked every line of a head, so the lines that pass are copied as they are, in one go.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <weft/http/request.hpp>

namespace weft::http {

/// A head, split into what goes on to the next hop and what concerns this hop alone.
class ForwardedHead {
 public:
  /// Of a response.
  explicit ForwardedHead(Headers headers);

  /// Of a request. The lines have no `Host`, and end with the proxy's own X-Forwarded headers.
  explicit ForwardedHead(const Request& request);

  /// Those of the message's trailers that go on.
  Fields forward_trailers(Headers trailers) const;

  /// The headers that go on. `Content-Length` is not among them, because each hop frames the body anew.
  std::string lines;
  std::optional<std::uint64_t> length{};
  bool expects_continue = false;
  bool announces_trailers = false;
  bool accepts_trailers = false;  ///< `TE` lists "trailers".
  bool is_websocket_upgrade = false;

 private:
  void split(Headers headers, bool is_request);
  void read_connection(std::string_view options);
  bool is_named(std::string_view name) const noexcept;
  void add_forwarded(const Request& request);
  void add(std::string_view name, std::string_view value);

  /// What `Connection` lists, sorted without regard to case. It points into the head.
  std::vector<std::string_view> named_;
  bool lists_upgrade_ = false;
};

}  // namespace weft::http
