// How a connection turns bytes into requests, and responses into bytes.
#include <algorithm>
#include <array>

#include <weft/io/ext/tls_layers.hpp>

#include "h1/exchange.hpp"
#include "h2/session.hpp"
#include "message/limits.hpp"

namespace weft::http::h1 {

/// Serves the next request. False if there is none that can be served now.
bool Http1Connection::serve_one() {
  const bool expired = expired_;
  expired_ = false;
  if (closing() || aborted_ || phase_ != ConnectionPhase::serving || input_error() != 0) return false;
  if (output().size() >= high_water) return false;
  ParsedRequest request(peer());
  try {
    if (awaits_tls_ && !input().empty()) [[unlikely]]
      begin_tls();
    if (unread_body_ && !skip_unread_body()) [[unlikely]] {
      if (expired || input_ended()) phase_ = ConnectionPhase::finishing;
      return false;
    }
    if (try_serve_request(request)) return true;
    if (phase_ == ConnectionPhase::upgrading) return false;
    if (is_between_requests()) {
      if (expired) close();
    } else if (input_ended()) {
      throw cut_short();
    } else if (expired && timeout_ != ReadTimeout::idle) {
      throw Error(408, "the headers took too long");
    }
  } catch (const Error& error) {
    // Where the next request begins is unknown, so this one is the last.
    request.keep_alive = false;
    respond(request, error.response());
    client_done_ = false;
  }
  return false;
}

void Http1Connection::begin_tls() {
  static constexpr auto protocols = std::to_array<std::string_view>({"h2", "http/1.1", "http/1.0"});
  constexpr char handshake_record = 22;
  awaits_tls_ = false;
  const std::optional<tls::Credentials>& credentials = options().tls;
  if (!credentials || !input().view().starts_with(handshake_record)) {
    throw Error(400, "this port speaks TLS: use https");
  }
  start_tls(tls::server_layer(*credentials, std::span(protocols).subspan(options().http2 ? 0 : 1)));
}

/// True if the input is, or may become, the preface of HTTP/2.
bool Http1Connection::may_be_preface() {
  constexpr std::string_view preface = NGHTTP2_CLIENT_MAGIC;
  const std::string_view start = input().view().substr(0, preface.size());
  if (start.empty()) return true;
  may_be_http2_ =
      preface.starts_with(start) && (secure() ? tls_layer()->protocol() == "h2" : options().http2);
  if (may_be_http2_ && start == preface)
    switch_protocol(std::make_unique<h2::Http2Session>(static_cast<ServerTransport&>(*this)));
  return may_be_http2_;
}

bool Http1Connection::try_serve_request(ParsedRequest& request) {
  if (may_be_http2_ && may_be_preface()) [[unlikely]]
    return false;
  if (!head_reader_.read(input(), options().max_header_size, request)) return false;
  timeout_ = ReadTimeout::none;
  describe_security(request);
  Http1Exchange exchange(*this, request, worker().server().admit(request, request.length));
  if (request.chunked || request.length > input().size()) [[unlikely]] {
    exchange.expect_body();
  } else if (request.length > 0) {
    exchange.take_whole_body();
  }
  // While the handler waits, receive enough to see a disconnect, but little more.
  receive_up_to(exchange.awaits_body() ? input_needed() : high_water);
  exchange.run();
  return true;
}

/// Returns true once all of the unread body has been skipped. If the body is too long or malformed, the
/// connection ends.
bool Http1Connection::skip_unread_body() {
  auto& [length, chunks] = *unread_body_;
  bool skipped = false;
  if (chunks) {
    try {
      skipped = chunks->read(input());
      const std::size_t size = chunks->take_body().size();
      if (size > length) phase_ = ConnectionPhase::finishing;
      length -= size;
    } catch (const Error&) {
      phase_ = ConnectionPhase::finishing;
    }
  } else {
    const std::size_t size = std::min<std::uint64_t>(length, input().size());
    input().consume(size);
    length -= size;
    skipped = length == 0;
  }
  if (skipped) unread_body_.reset();
  return skipped && phase_ == ConnectionPhase::serving;
}

void Http1Connection::send_continue(ParsedRequest& request) {
  if (!std::exchange(request.expects_continue, false) || !input().empty()) return;
  output().copy("HTTP/1.1 100 Continue\r\n\r\n");
  send_output();
}

void Http1Connection::respond(ParsedRequest& request, const Response& response) {
  client_done_ = !request.keep_alive;
  if (worker().draining() || request.mixes_line_ends) request.keep_alive = false;
  if (output().empty() && !input().empty())
    output().reserve(io::OutputQueue::usual_block);  // More will follow.
  if (!write_response(output(), request, response)) phase_ = ConnectionPhase::finishing;
  send_output();
  if (response.status() == 101) [[unlikely]] {
    phase_ = ConnectionPhase::finishing;
    if (Upgrade* upgrade = Upgrade::of(response)) switch_protocol(upgrade->take_over(*this));
  }
}

std::size_t Http1Connection::input_needed() const noexcept {
  return std::max(high_water, just_over(options().max_header_size));
}

}  // namespace weft::http::h1
