// The opening handshake: RFC 6455, section 4.2.
#include "websocket/handshake.hpp"

#include <algorithm>

#include <weft/http/websocket.hpp>

#include "websocket/deflate.hpp"
#include "websocket/upgrade.hpp"

namespace weft::ws {
namespace {

using http::equal_ignoring_case;
using http::Request;
using http::Response;

/// 16 bytes in base64.
bool is_key(std::string_view key) noexcept {
  static constexpr http::Alphabet base64("+/");
  return key.size() == 24 && key.ends_with("==") && base64.contains_all(key.substr(0, 22));
}

/// Whether they differ only in case, a default port or a last slash.
bool is_same_origin(std::string_view a, std::string_view b) noexcept {
  return equal_ignoring_case(http::plain_origin(a), http::plain_origin(b));
}

bool is_allowed(std::string_view origin, const Request& request, const Options& options) {
  const auto is_own = [&](const char* scheme) {
    return is_same_origin(origin, scheme + std::string(request.host()));
  };
  const auto is_listed = [&](const std::string& other) {
    return other == "*" || is_same_origin(origin, other);
  };
  // A proxy in front may be the one that speaks TLS. But a page that came in the clear may have been forged
  // on its way, and must not use the cookies that TLS protects.
  return is_own("https://") || (!request.is_secure() && is_own("http://")) ||
         std::ranges::any_of(options.origins, is_listed);
}

std::string_view choose_subprotocol(const Request& request, const Options& options) {
  for (const std::string& name : options.subprotocols) {
    const auto is_it = [&](std::string_view offer) { return offer == name; };
    if (any_element(request.headers(), "Sec-WebSocket-Protocol", is_it)) return name;
  }
  return {};
}

Response refusal(int status, const std::string& text) { return http::Error(status, text).response(); }

}  // namespace

Response detail::upgrade(const Request& request, std::unique_ptr<Handlers> handlers, const Options& options) {
  if (!lists(request.headers(), "Upgrade", "websocket") || request.header("Sec-WebSocket-Version") != "13") {
    return refusal(426, "this is a WebSocket, version 13")
        .add_header("Upgrade", "websocket")
        .add_header("Sec-WebSocket-Version", "13");
  }
  if (request.method() != "GET" || request.version() != http::Version::http11)
    return refusal(400, "a WebSocket's handshake must be a GET in HTTP/1.1");
  if (!lists(request.headers(), "Connection", "upgrade"))
    return refusal(400, "the Connection header must list \"Upgrade\"");
  const std::string_view key = request.header("Sec-WebSocket-Key").value_or("");
  if (!is_key(key)) return refusal(400, "Sec-WebSocket-Key must be 16 bytes in base64");
  if (const auto origin = request.header("Origin"); origin && !is_allowed(*origin, request, options)) {
    return refusal(403, "pages of this Origin may not connect");
  }
  const std::string_view subprotocol = choose_subprotocol(request, options);
  if (subprotocol.empty() && !options.subprotocols.empty() && request.header("Sec-WebSocket-Protocol")) {
    return refusal(
        400, "Sec-WebSocket-Protocol must offer one that is served, such as " + options.subprotocols[0]);
  }

  const DeflateAgreement deflate = options.compress ? accept_deflate(request.headers()) : DeflateAgreement();
  const auto upgrade =
      ext::Ref<http::Upgrade>::adopt(new WebSocketUpgrade({.handlers = std::move(handlers),
                                                           .context = Context::current(),
                                                           .subprotocol = Bytes(subprotocol),
                                                           .max_message_size = options.max_message_size,
                                                           .max_send_queue = options.max_send_queue,
                                                           .ping_interval = options.ping_interval,
                                                           .answer_timeout = options.answer_timeout,
                                                           .deflate_window_bits = deflate.window_bits}));
  Response response = http::Upgrade::response("websocket", upgrade);
  response.add_header("Sec-WebSocket-Accept", accept_value(key));
  if (!subprotocol.empty()) response.add_header("Sec-WebSocket-Protocol", subprotocol);
  if (deflate.window_bits != 0) response.add_header("Sec-WebSocket-Extensions", deflate.answer);
  return response;
}

}  // namespace weft::ws
